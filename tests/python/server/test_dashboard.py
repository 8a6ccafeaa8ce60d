import base64
import shutil

import pytest

import nearfield as nf
from server.browser import chromium

MARKUP = '<img src=x onerror="window.ran=1"></td><script>window.ran=1</script> lentil &amp; soup'
IDS = "#rows td:first-child"


def fill(path):
    with nf.Collection(path, text="body", device="cpu") as recipes:
        recipes.add("<b>id</b>", [1, 0, 0], {"body": MARKUP, "<i>key</i>": 2**64 - 1, "year": 2030})
        recipes.add(
            range(30),
            [[30 - number, number + 1, 0] for number in range(30)],
            [{"body": f"Bread, baked in way {one}", "year": 2000 + one} for one in range(30)],
        )


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_dashboard_in_a_browser(start_server, tmp_path):
    server = start_server(api_key="writes", read_key="reads")
    fill(server.folder / "recipes.nf")
    with chromium(tmp_path / "profile") as page:
        page.call("Page.navigate", url=f"{server.url}/dashboard")
        page.wait_for("#login", "needs a key")
        page.fill(key="wrong")
        page.click("#login button")
        page.wait_for("#error", "the key is wrong")
        page.fill(key="reads")
        page.click("#login button")
        page.wait_for("nav a", "recipes")
        page.wait_for("#devices", "cpu: ")

        page.click("nav a")
        page.wait_for("#summary", "31 records")
        assert page.texts(IDS) == ["<b>id</b>", *map(str, range(19))]
        assert {MARKUP, "<i>key</i>", str(2**64 - 1)} <= set(page.texts("dt, dd"))
        page.click("#next")
        page.wait_for(IDS, "29")

        page.fill(query="lentils")
        page.click("#search button")
        page.wait_for("#summary", "1 hit in")
        assert page.texts(IDS) == ["<b>id</b>"]

        page.fill(filter='{"year": {"$gte": 2027}}')
        page.click("#rows button")
        page.wait_for("#summary", "3 hits in")
        assert page.texts(IDS) == ["27", "28", "29"]

        page.fill(kind="A vector", query="1, 0.1, 0")
        page.fill(filter='{"must": [{"key": "year", "range": {"gte": 2026}}]}')
        page.click("#search button")
        page.wait_for("#summary", "5 hits in")
        assert page.texts("#plan")[0].startswith("exact ")
        picture = page.call("Page.captureScreenshot")["data"]
        (tmp_path / "dashboard.png").write_bytes(base64.b64decode(picture))

        page.fill(filter=MARKUP)
        page.click("#search button")
        page.wait_for("#error", "the filter must be JSON")

        assert page.evaluate("[window.ran, document.images.length]") == [None, 0]
        assert page.parameters_of("Runtime.exceptionThrown") == []
        # The console has only the refusals above, and no violation of the page's policy.
        assert {one["entry"]["source"] for one in page.parameters_of("Log.entryAdded")} <= {
            "network",
            "recommendation",
        }
        urls = [one["request"]["url"] for one in page.parameters_of("Network.requestWillBeSent")]
        assert [url for url in urls if not url.startswith((server.url, "data:"))] == []


def test_each_response_allows_only_its_own_script(server):
    first, second = (server.http.get("/dashboard") for _ in range(2))
    policy = first.headers["content-security-policy"]
    assert policy.startswith("default-src 'none'; script-src 'nonce-")
    assert "unsafe" not in policy
    assert policy != second.headers["content-security-policy"]


@pytest.mark.parametrize("field", ["dense", "sparse", "multi"])
def test_any_kind_of_vector_finds_similar_records(server, name, field):
    fields = {"dense": nf.Dense(), "sparse": nf.Sparse(), "multi": nf.Multi()}
    values = {
        "dense": [[1, 0], [0, 1], [1, 0.1]],
        "sparse": [{1: 1.0}, {1: 0.1}, {1: 0.9}],
        "multi": [[[1, 0], [1, 0.1]], [[0, 1]], [[1, 0.1]]],
    }
    with nf.Collection(server.folder / f"{name}.nf", fields=fields, device="cpu") as collection:
        collection.add(["a", "b", "c"], values)
    path = f"/dashboard/api/collections/{name}"
    assert {one["kind"] for one in server.http.get(path).json()["fields"]} == set(fields)
    body = {"by": "id", "field": field, "query": "a", "filter": "{}", "offset": 0, "limit": 5}
    found = server.http.post(f"{path}/search", json=body).json()
    assert [record["id"] for record in found["records"]] == ["c", "b"]
