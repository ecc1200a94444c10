import pytest

from uqcxr.errors import ServerError
from uqcxr.ui.policy import Policy

AUTH = {
    "redirect_uri": "https://cxr.hospital.example/oauth2callback",
    "cookie_secret": "s" * 32,
    "client_id": "id",
    "client_secret": "secret",
    "server_metadata_url": "https://id.hospital.example/metadata",
}
READER = {"email": "reader@hospital.example"}
GOOGLE = {"iss": "https://accounts.google.com", "email_verified": True}
ALLOW = {"allow": ["Reader@Hospital.example", "@radiology.example"]}


@pytest.fixture
def shared():
    return Policy.from_settings("0.0.0.0", {"auth": AUTH, "uqcxr": ALLOW})


@pytest.mark.parametrize("address", ["127.0.0.1", "localhost", "::1"])
def test_loopback_needs_no_sign_in_unless_people_are_listed(address):
    assert not Policy.from_settings(address, {}).needs_sign_in
    assert not Policy.from_settings(address, {"auth": AUTH}).needs_sign_in
    assert Policy.from_settings(address, {"auth": AUTH, "uqcxr": ALLOW}).needs_sign_in


@pytest.mark.parametrize("address", [None, "", "0.0.0.0", "::", "192.0.2.7", "cxr.example"])
def test_any_other_address_needs_it(address):
    with pytest.raises(ServerError, match=r"client_id.*allow"):
        Policy.from_settings(address, {})
    assert Policy.from_settings(address, {"auth": AUTH, "uqcxr": ALLOW}).needs_sign_in


@pytest.mark.parametrize(
    ("auth", "own", "cause"),
    [
        (AUTH, {}, r"lacks \[uqcxr\] allow"),
        (AUTH, {"allow": []}, r"lacks \[uqcxr\] allow"),
        (AUTH, {"allow": "a@b.example"}, "must be a list"),
        (AUTH, {"allow": ["*"]}, "must be a list"),
        (AUTH, {"allow": ["@"]}, "must be a list"),
        ({}, ALLOW, r"lacks \[auth\] redirect_uri"),
        (AUTH | {"cookie_secret": "xxx"}, ALLOW, "32 random characters"),
        (AUTH | {"redirect_uri": "https://cxr.example/"}, ALLOW, "/oauth2callback"),
    ],
)
@pytest.mark.parametrize("address", ["0.0.0.0", "127.0.0.1"])
def test_half_made_settings_are_refused_with_the_cause(address, auth, own, cause):
    with pytest.raises(ServerError, match=cause):
        Policy.from_settings(address, {"auth": auth, "uqcxr": own})


@pytest.mark.parametrize(
    ("claims", "admitted"),
    [
        ({"email": "reader@hospital.EXAMPLE"}, True),
        ({"email": "anyone@radiology.example", "email_verified": True}, True),
        ({"email": "reader@hospital.example", "email_verified": False}, False),
        ({"email": "reader@hospital.example", "email_verified": "false"}, False),
        ({"email": "other@hospital.example"}, False),
        ({"email": "a@not-radiology.example"}, False),
        ({"email": "a@radiology.example@other.example"}, False),
        ({"email": "@radiology.example"}, False),
        (READER | {"tid": "tenant"}, False),
        (READER | {"tid": "tenant", "xms_edov": False}, False),
        (READER | {"tid": "tenant", "xms_edov": True}, True),
        (READER | GOOGLE, False),
        (READER | GOOGLE | {"hd": "hospital.example"}, True),
        (READER | GOOGLE | {"hd": "hospital.example", "email_verified": False}, False),
        ({"name": "reader@hospital.example"}, False),
    ],
)
def test_only_listed_people_are_admitted(shared, claims, admitted):
    assert shared.admits(claims) is admitted


def test_it_answers_to_loopback_and_its_own_name_only(shared):
    for host in ("localhost:8501", "127.0.0.1", "[::1]:8501"):
        assert Policy().answers_to(host)
    for host in ("", "other.example", "localhost.other.example", "[", "cxr.hospital.example"):
        assert not Policy().answers_to(host)
    assert shared.answers_to("CXR.hospital.example:443")
    assert not shared.answers_to("hospital.example")
