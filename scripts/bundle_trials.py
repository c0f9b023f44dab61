"""Mark the trials of studies/best/ as bundled with gpdml, and remove the IDs of their local MLflow runs."""

import re
from pathlib import Path

from gpdml.support import outputs

for path in Path("studies/best").glob("*.yaml"):
    text = re.sub(r"(?m)^(study_run|bundled|# checksum): .*\n", "", path.read_text())
    text = text.replace("\npdf:", "\nbundled: true\npdf:", 1)
    outputs.write_file(path, text, force=True)
