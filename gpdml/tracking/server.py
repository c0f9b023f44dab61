"""MLflow's server for `mlflow server --app-name gpdml`, whose UI defaults to model training, not language models."""

from contextlib import suppress
from pathlib import Path

from mlflow.server.fastapi_app import app

__all__ = ["app"]

# The UI stores these preferences in the browser, and resets one that is set by the URL at the first click.
_DEFAULT_PREFERENCES_SCRIPT = """<script>
localStorage["mlflow.workflowType_v1"] ??= '"machine_learning"';
localStorage["mlflow.assistant.fab.autoOpenedOnFirstLoad_v1"] ??= "true";
</script>"""

with suppress(ImportError, AttributeError, OSError):  # If MLflow's internals change, its UI starts without the script.
    from mlflow.server import app as flask_app

    _index_html = Path(flask_app.static_folder or "", "index.html").read_text(encoding="utf-8")
    flask_app.view_functions["serve"] = lambda: _index_html.replace("<head>", f"<head>{_DEFAULT_PREFERENCES_SCRIPT}")
