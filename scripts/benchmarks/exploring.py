"""Name search and the map on a generated space with as many entities as passages.

    python scripts/benchmarks/exploring.py [--passages N] [--store URL] [--keep DIR]

It shares its kept stores with `growth.py`. The map is steered in headless Chromium, which draws
without a GPU: from one entity it is zoomed out and in again, and moved about at each depth.
"""

import shutil

from breadth import Bench, exploring_features
from growth import build
from measuring import Service, installed, report, seconds, spread, store_options
from playwright.sync_api import sync_playwright

WINDOW = {"width": 1440, "height": 900}
# Reading a pixel makes the browser draw at once what the page has asked it to.
STEER = """async () => {
    const canvas = document.querySelector("canvas"), work = [], gaps = [];
    const nextFrame = requestAnimationFrame.bind(window);
    window.requestAnimationFrame = (paint) => nextFrame(() => {
        const start = performance.now();
        paint();
        canvas.getContext("2d").getImageData(0, 0, 1, 1);
        work.push(performance.now() - start);
    });
    const { left, top, width, height } = canvas.getBoundingClientRect();
    const middle = { clientX: left + width / 2, clientY: top + height / 2 };
    const wheel = (deltaY) => new WheelEvent("wheel", { deltaY, ...middle });
    const key = (key) => new KeyboardEvent("keydown", { key });
    const round = ["Left", "Up", "Right", "Down"].flatMap((way) => Array(5).fill(`Arrow${way}`));
    let last = await new Promise(nextFrame);
    for (const deltaY of [...Array(9).fill(15), ...Array(9).fill(-15)]) {
        for (const event of [...Array(20).fill(deltaY).map(wheel), ...round.map(key)]) {
            canvas.dispatchEvent(event);
            gaps.push(-last + (last = await new Promise(nextFrame)));
        }
    }
    return [work, gaps];
}"""


def time_frames(service: Service, entity: str) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, requests = browser.new_page(viewport=WINDOW), []
        page.on("request", lambda request: requests.append("/map?" in request.url))
        page.goto(f"{service.client.base_url}/#explore?tab=map&entity={entity}")
        page.locator(".map-panel [aria-current]").wait_for(timeout=120_000)
        tools = page.context.new_cdp_session(page)
        tools.send("Performance.enable")

        def cpu_seconds() -> float:
            metrics = tools.send("Performance.getMetrics")["metrics"]
            return next(each["value"] for each in metrics if each["name"] == "ThreadTime")

        before = cpu_seconds()
        work, gaps = page.evaluate(STEER)
        report("the page's thread", cpu_ms_a_frame=1000 * (cpu_seconds() - before) / len(work))
    report("map frame", **spread([each / 1000 for each in work]), requests=sum(requests))
    report("between frames", **spread([each / 1000 for each in gaps]))


def main() -> None:
    parser = store_options(__doc__)
    parser.add_argument("--passages", type=int, default=100_000, metavar="N")
    options = parser.parse_args()
    size = options.passages
    with installed(options.keep and options.keep / str(size), options.store) as installation:
        build(installation, size)
        with installation.open() as memory, installation.serve() as service:
            entities = memory.status().entities
            service.call("GET", "")
            first = seconds(service.call, "GET", "/entities?search=a")
            report("first name search", entities=entities, seconds=first)
            memory.entities(search="a")
            bench = Bench(installation, memory, service, "default")
            for feature in exploring_features(memory, "default"):
                report(feature.name, entities=entities, **bench.time(feature))
            time_frames(service, memory.entities(limit=1)[0].id)


if __name__ == "__main__":
    main()
