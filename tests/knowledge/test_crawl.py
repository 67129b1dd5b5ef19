"""A site without a sitemap."""

from contextlib import closing

import pytest

from helpers.documents import Website


@pytest.fixture
def site():
    with closing(Website()) as website:
        yield website


def page(title, *links):
    return f"<nav>{''.join(f'<a href={link}>x</a>' for link in links)}</nav><h1>{title}</h1><p>About {title}."


def test_fault_k8_links_are_followed_under_the_path_and_only_changes_are_fetched_again(kb_project, site):
    links = ["a/", "a/index.html#top", "a/?utm_source=x", "../blog/", "/docs-old/", "private/x", "logo.png", "broken"]
    site.pages |= {
        "/robots.txt": "User-agent: *\nDisallow: /*/private/",
        "/docs": (301, {"Location": "/docs/"}),
        "/docs/": page("Home", *links, "moved", "unlisted", "http://localhost:1/docs/"),
        "/docs/a/": page("A", "../b", "../"),
        "/docs/b": page("B"),
        "/docs/moved": (302, {"Location": "/blog/"}),
        "/docs/unlisted": '<meta name="robots" content="noindex">Unlisted',
    }
    added = kb_project.kb("add", f"{site.url}/docs")
    assert added.code == 0 and "1 page that robots.txt forbids" in added.err and "1 page marked noindex" in added.err
    assert sorted(kb_project.search_ids("about")) == [f"{site.url}/docs{path}" for path in ("", "/a/", "/b")]
    assert set(site.asked) == {*site.pages, "/docs/broken"} and site.asked.count("/docs/a/") == 1

    site.sent.clear()
    site.pages["/docs/a/"] = page("A anew")
    again = kb_project.kb("add", f"{site.url}/docs").json
    assert (again["updated"], again["removed"], site.sent) == (1, 0, ["/docs/a/"])
    site.pages["/docs/a/"] = (500, {})
    del site.pages["/docs/b"]
    failed = kb_project.kb("add", f"{site.url}/docs")
    assert (failed.code, failed.json["removed"]) == (1, 1) and kb_project.search_ids("anew")


def test_one_page_stays_one_and_links_without_end_are_cut(kb_project, site):
    site.pages = {"/a.html": page("A", "b.html"), "/b.html": page("B")}
    site.pages |= {"/" + "x/" * depth: page(depth, "x/") for depth in range(40)}
    assert kb_project.kb("add", f"{site.url}/a.html").json["added"] == 1
    endless = kb_project.kb("add", site.url)
    assert endless.json["added"] < 20 and "without end" in endless.err
