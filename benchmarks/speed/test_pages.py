"""How much slower the dashboard is with 10,000 runs, and with a run of 5,000 events, than with few.

One run on a scripted model is copied in the journal. A time is the median of five loads in Chromium, to the load event.
"""

import json
import shutil
import time

import httpx2
from speed.journals import copy_run, lengthen, open_journal

from helpers.collector import fail_kill_resume_and_repair
from helpers.installs import NEEDS_INSTALLS, run_node
from helpers.project import eventually

pytestmark = NEEDS_INSTALLS
LOADING = """
const [executablePath, url, ...paths] = process.argv.slice(2);
require("playwright-core").chromium.launch({ executablePath }).then(async (browser) => {
  const [page, medians] = [await browser.newPage(), []];
  await page.setExtraHTTPHeaders({ Authorization: `Bearer ${new URL(url).searchParams.get("token")}` });
  for (const path of paths) {
    const times = [];
    for (let turn = 0; turn < 5; turn++) {
      if (!(await page.goto(new URL(path, url).href)).ok()) throw new Error(path);
      times.push(await page.evaluate(() => performance.getEntriesByType("navigation")[0].loadEventStart));
    }
    medians.push(times.sort((a, b) => a - b)[2]);
  }
  console.log(JSON.stringify(medians));
  await browser.close();
});
"""


def test_pages(project, model, tmp_path, figure):
    run = fail_kill_resume_and_repair(project, model)["id"]
    paths = ["/", "/?q=nothing", "/charts", *(f"/runs/{run}{tab}" for tab in ("", "/timeline", "/steps", "/rounds"))]
    (script := tmp_path / "loading.cjs").write_text(LOADING)

    def start() -> tuple[str, float, float]:
        """The address, and the milliseconds that the run's page and the charts first take."""
        process, started = project.start("web", "--port=0", "--json"), time.monotonic()
        url = json.loads(eventually(lambda: process.out))["url"]
        with httpx2.Client(base_url=url.partition("/?")[0], follow_redirects=True, trust_env=False, timeout=60) as web:
            web.headers["Authorization"] = f"Bearer {url.partition('=')[2]}"
            web.get("/")
            first = web.get(f"/runs/{run}").elapsed.total_seconds()
            eventually(lambda: "Delivery rate" in web.get("/charts").text, 900)
        return url, first * 1000, (time.monotonic() - started) * 1000

    def times() -> list[float]:
        url, *firsts = start()
        return [*json.loads(run_node(script, shutil.which("chromium"), url, *paths)), *firsts, start()[-1]]

    few = times()
    with open_journal() as database:
        copy_run(database, run, [{}] * 10_000)
        lengthen(database, run, 5000)
    names = ["Runs", "A search of them", "Charts", "A run", "Its timeline", "Its steps", "Its rounds"]
    names += ["Once: reading the run", "The first start, to the charts", "A later start, to the charts"]
    rows = zip(names, few, times(), strict=True)
    figure(["Page", "Few", "Many", "Ratio"], *([n, f"{a:,.0f} ms", f"{b:,.0f} ms", f"{b / a:.1f}"] for n, a, b in rows))
