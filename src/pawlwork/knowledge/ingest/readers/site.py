"""Lists the pages at a URL: those in the site's sitemap, or else those that links lead to under that path."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from html import unescape
from itertools import islice
from urllib.parse import urldefrag, urljoin, urlsplit

from protego import Protego

from pawlwork.knowledge.ingest.readers.content import UnreadableInput
from pawlwork.knowledge.ingest.readers.crawler import Crawler
from pawlwork.knowledge.ingest.readers.fetcher import GONE_STATUSES, USER_AGENT, Fetcher, LeadsElsewhere, host_of
from pawlwork.knowledge.ingest.readers.inputs import IndexInput, LoadedInput, is_excluded, resolve_url
from pawlwork.quantities import count_of
from pawlwork.text import one_line

MAX_PAGES = 50_000
_MAX_SITEMAPS = 500
_MAX_PAUSE_SECONDS = 30
# For files that a site need not have. A site in a bucket answers 403 for a file that does not exist.
_NOT_OFFERED_STATUSES = (*GONE_STATUSES, 401, 403)
_SITEMAP_ROOT = re.compile(rb"<(?:\w+:)?(urlset|sitemapindex)\b")
_SITEMAP_LOCATION = re.compile(r"<(?!image:|video:)(?:\w+:)?loc>\s*(?:<!\[CDATA\[)?([^<>\s]+?)(?:\]\]>)?\s*</")


class SiteReader:
    def __init__(self, url: str, exclude: Sequence[str], on_fetch: Callable[[], None]) -> None:
        if not host_of(url) or urlsplit(url).username:
            raise UnreadableInput("is not a plain web address")
        self._url = urldefrag(url).url
        self._exclude = exclude
        self._fetcher = Fetcher(self._url, on_fetch)
        self._robots = Protego.parse("")
        self._forbidden: set[str] = set()
        self._crawler: Crawler | None = None

    def close(self) -> None:
        self._fetcher.close()

    def owns(self, origin: str) -> bool:
        """The origin of one of its other pages is the site's URL, a space, and the page's URL."""
        return origin.startswith(f"{self._url} ")

    def list_pages(self, known_origins: Iterable[str]) -> list[IndexInput]:
        first_page = self._fetcher.fetch(self._url)
        if not first_page:
            raise UnreadableInput("is not there (404)")
        is_a_sitemap = bool(_sitemap_kind(first_page))
        if not is_a_sitemap and first_page.suffix != ".html":
            return [self._named_page()]

        self._read_robots()
        listed = list(dict.fromkeys(self._urls_in_sitemaps([self._url] if is_a_sitemap else self._find_sitemaps())))
        if len(listed) > MAX_PAGES or (is_a_sitemap and not listed):
            raise UnreadableInput(
                f"has a sitemap with {len(listed):,} pages of its own host. It needs 1 to {MAX_PAGES:,}"
            )
        if listed:
            return [self._page(url) for url in listed if self._is_allowed(url)]

        self._crawler = Crawler(self._fetcher, first_page, self._is_allowed)
        known_urls = [origin.partition(" ")[2] for origin in known_origins if self.owns(origin)]
        urls = list(islice(self._crawler.crawl(known_urls), MAX_PAGES + 1))
        if len(urls) > MAX_PAGES:
            raise UnreadableInput(f"has over {MAX_PAGES:,} pages. Give a longer path, or exclude some")
        linked = [self._page(url)._replace(is_only_linked=True) for url in urls if url != first_page.url]
        return [self._named_page(), *linked] if first_page.url in urls or not urls else linked

    def omissions(self) -> Iterator[str]:
        if self._forbidden:
            yield f"{count_of(len(self._forbidden), 'page')} that robots.txt forbids"
        if self._crawler and self._crawler.not_indexable:
            yield f"{count_of(len(self._crawler.not_indexable), 'page')} marked noindex"
        if self._crawler and self._crawler.has_cut_links:
            yield "links that seem to go on without end"

    def _named_page(self) -> IndexInput:
        return IndexInput(self._url, self._url, partial(self._fetcher.fetch, self._url), self._url)

    def _page(self, url: str) -> IndexInput:
        return IndexInput(f"{self._url} {url}", url, partial(self._fetcher.fetch, url), url)

    def _is_allowed(self, url: str) -> bool:
        if is_excluded(urlsplit(url).path[1:], self._exclude):
            return False
        if not self._robots.can_fetch(url, USER_AGENT):
            self._forbidden.add(url)
        return url not in self._forbidden

    def _read_robots(self) -> None:
        robots = self._fetch_if_offered("/robots.txt")
        if robots:
            self._robots = Protego.parse(robots.data.decode("utf-8-sig", "replace"))
            self._fetcher.pause_seconds = min(self._robots.crawl_delay(USER_AGENT) or 0, _MAX_PAUSE_SECONDS)

    def _fetch_if_offered(self, path: str) -> LoadedInput | None:
        try:
            return self._fetcher.fetch(urljoin(self._url, path), _NOT_OFFERED_STATUSES)
        except LeadsElsewhere:
            return None

    def _find_sitemaps(self) -> list[str]:
        """Only the root of a site stands for its sitemap."""
        if urlsplit(self._url).path.strip("/"):
            return []
        announced = [url for url in self._robots.sitemaps if host_of(url) == self._fetcher.host]
        if announced:
            return announced
        sitemap = self._fetch_if_offered("/sitemap.xml")
        return [sitemap.url] if sitemap and _sitemap_kind(sitemap) else []

    def _urls_in_sitemaps(self, sitemap_urls: list[str]) -> Iterator[str]:
        """One unreadable sitemap fails the whole site, since its pages would otherwise be taken for deleted."""
        queue = list(sitemap_urls)
        for sitemap_url in queue:  # A sitemap index appends to the queue.
            sitemap = self._fetcher.fetch(sitemap_url)
            if not sitemap or not _sitemap_kind(sitemap) or len(queue) > _MAX_SITEMAPS:
                raise UnreadableInput(
                    f"has a sitemap that cannot be read ({one_line(sitemap_url, 200)}), or over {_MAX_SITEMAPS}"
                )
            urls = []
            for location in _SITEMAP_LOCATION.findall(sitemap.data.decode(errors="replace")):
                url = resolve_url(unescape(location), sitemap_url)
                if host_of(url) == self._fetcher.host:
                    urls.append(urldefrag(url).url)
            if _sitemap_kind(sitemap) == b"sitemapindex":
                queue += [url for url in urls if url not in queue]
            else:
                yield from urls


def _sitemap_kind(page: LoadedInput) -> bytes | None:
    """Return the name of the root element if the page is a sitemap or a sitemap index."""
    match = _SITEMAP_ROOT.search(page.data[:2000])
    return match[1] if match else None
