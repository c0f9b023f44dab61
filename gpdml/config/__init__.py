"""Run cards and the workspace. This module has no imports, so that `gpdml --help` starts quickly."""
