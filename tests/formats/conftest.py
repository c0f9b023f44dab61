import tarfile
from pathlib import Path

import pytest


@pytest.fixture
def released_workspace(workspace):
    """The workspace that release 0.3.0 made, with a study, promoted trials and three fits. Its nucleon is synthetic."""
    with tarfile.open(Path(__file__).with_name("workspace-0.3.tar.xz")) as archive:
        archive.extractall(workspace)
    return workspace
