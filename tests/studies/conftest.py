import pytest
from sqlalchemy import Engine, event


@pytest.fixture(autouse=True)
def dispose_engines():
    """Close the connections that a test opened. Optuna leaves them to the garbage collector, which warns."""
    engines = set()

    def record_engine(connection):
        engines.add(connection.engine)

    event.listen(Engine, "engine_connect", record_engine)
    yield
    event.remove(Engine, "engine_connect", record_engine)
    for engine in engines:
        engine.dispose()
