import pytest

from openharness_client.wire.hosts.checkouts import is_same


@pytest.mark.parametrize(
    ("ours", "theirs", "related", "same"),
    [
        ("git@example.com:Team/app.git", "https://me@example.com/team/app/", False, True),
        ("work-alias:team/app", "ssh://git@example.com:2222/team/app.git", True, True),
        (None, None, True, True),
        (None, "https://example.com/team/app", True, True),
        ("/srv/git/app", "../app", True, True),
        (None, None, False, False),
        ("/srv/git/app", "/srv/git/app", False, False),
        ("https://example.com/team/app", "https://example.com/team/template", True, False),
    ],
)
def test_what_makes_two_checkouts_one_repository(sandbox, ours, theirs, related, same):
    one = sandbox.repo("one")
    other = sandbox.folder("other") if related else sandbox.repo("other")
    if related:
        sandbox.git(other, "init", "-q")
        sandbox.git(other, "pull", "-q", one)
    for checkout, url in ((one, ours), (other, theirs)):
        if url:
            sandbox.git(checkout, "remote", "add", "origin", url)
        sandbox.git(checkout, "config", "submodule.lib.url", "https://example.com/all/lib")

    found = [sandbox.call("projects.repository", project=path / "src") for path in (one, other)]

    assert is_same(*found) == is_same(*reversed(found)) == same
