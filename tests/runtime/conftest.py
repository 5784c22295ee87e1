import shutil

import pytest

from tests import servers


@pytest.fixture(scope="session")
def scheduler(tmp_path_factory):
    with servers.cluster(tmp_path_factory.mktemp("cluster")) as address:
        yield address


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    if not shutil.which("weed"):
        pytest.skip("SeaweedFS's weed is not on the PATH")
    with servers.seaweedfs(tmp_path_factory.mktemp("s3")) as options:
        yield options
