"""Azure's and Google's real clients, with dummy credentials, against a server on loopback."""

import base64
import json
import pickle

import pytest

import distembed
from distembed.store import remote
from distembed.store.location import Location
from tests.servers import web_server

AZURE_CODES = {403: "AuthorizationFailure", 404: "BlobNotFound", 409: "BlobAlreadyExists"}


def azure(url):
    pytest.importorskip("adlfs")
    key = base64.b64encode(b"not-a-secret").decode()
    connection = f"AccountName=dummy;AccountKey={key};BlobEndpoint={url}/dummy"
    return Location.of("az://bucket/object", {"connection_string": connection})


def google(url):
    pytest.importorskip("gcsfs")
    options = {"token": "anon", "project": "dummy", "endpoint_url": url}
    return Location.of("gs://bucket/object", options)


def refusing(status):
    """Return a server that answers every request with one status, in the client's own format."""

    def answer(request):
        request.rfile.read(int(request.headers.get("Content-Length", 0)))
        if "x-ms-version" in request.headers:
            code = AZURE_CODES.get(status, "InvalidInput")
            body = f"<Error><Code>{code}</Code><Message>signature=secret</Message></Error>"
            headers = {"x-ms-error-code": code, "Content-Type": "application/xml"}
        else:
            body = json.dumps({"error": {"code": status, "message": "invalid signature=secret"}})
            headers = {"Content-Type": "application/json"}
        request.reply(status, body.encode(), headers)

    return web_server(answer)


@pytest.mark.parametrize("cloud", [azure, google])
def test_a_missing_object_is_missing(cloud):
    with refusing(404) as url:
        place = cloud(url)
        for operation in (place.read, place.open, lambda: place.write(b"x")):
            with pytest.raises(FileNotFoundError, match="bucket/"):
                operation()
        assert not place.exists()
        assert place.children() == []
        with pytest.raises(distembed.InputError, match="is not a distembed model"):
            distembed.load(place.url, storage_options=place.storage_options)


@pytest.mark.parametrize("cloud", [azure, google])
@pytest.mark.parametrize(
    ("status", "kind"), [(403, PermissionError), (401, PermissionError), (400, OSError)]
)
def test_a_refusal_is_named(cloud, status, kind):
    with refusing(status) as url:
        place = cloud(url)
        for operation in (place.read, place.children, place.remove, lambda: place.write(b"x")):
            with pytest.raises(OSError, match=rf"{place} is refused \({status} \w") as caught:
                operation()
            assert type(caught.value) is kind
            assert "secret" not in str(caught.value)
            assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.parametrize(
    ("module", "name", "url", "advice"),
    [
        ("azure.identity", "CredentialUnavailableError", "az://b/o", "AZURE_STORAGE"),
        ("azure.core.exceptions", "ClientAuthenticationError", "abfs://b/o", "AZURE_STORAGE"),
        ("google.auth.exceptions", "DefaultCredentialsError", "gs://b/o", "GOOGLE_APPLICATION"),
        ("google.auth.exceptions", "RefreshError", "gcs://b/o", "GOOGLE_APPLICATION"),
    ],
)
def test_missing_credentials_get_their_own_clouds_advice(module, name, url, advice):
    error = getattr(pytest.importorskip(module), name)("No luck")
    with pytest.raises(distembed.InputError, match=advice), remote.explained(url):
        raise error


def test_a_busy_store_is_out_of_reach():
    error = pytest.importorskip("gcsfs.retry").HttpError({"code": 503, "message": "Busy"})
    message = r"stays out of reach \(503 Service Unavailable"
    with pytest.raises(ConnectionError, match=message), remote.explained("gs://b/o"):
        raise error


def test_an_azure_url_keeps_its_container():
    url = "abfss://container@account.invalid/model"
    assert Location.of(url).without_secrets().url == url
