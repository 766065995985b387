import pytest

from tests.stream.kafka_cluster import Cluster
from tests.stream.night import Night
from tests.stream.rig import Rig


@pytest.fixture(scope="session")
def night(tmp_path_factory):
    return Night(tmp_path_factory.mktemp("night"))


@pytest.fixture(scope="module")
def cluster():
    cluster = Cluster()
    yield cluster
    cluster.close()


@pytest.fixture
def rig(night, cluster, tmp_path):
    return Rig(night, cluster, tmp_path)
