"""JUnit XML: a test case for the run as a whole, and one for each check."""

from lxml import etree

from rtsim.run.reports.account import Account, printable


def junit(account: Account, summary: str) -> bytes:
    """The file's content. `summary` becomes its standard output."""
    report, title = account.report, printable(account.title)
    root = etree.Element("testsuites", name="rtsim")
    suite = etree.SubElement(root, "testsuite", name=title)
    seconds = f"{report['wall_time']:.3f}"

    def add_case(name: str, time: str, failures: list[str], *, skipped: str = "") -> None:
        case = etree.SubElement(suite, "testcase", classname=title, name=printable(name), time=time)
        if failures:
            failure = etree.SubElement(case, "failure", message=printable(failures[0]))
            failure.text = printable("\n".join(failures))
        elif skipped:
            etree.SubElement(case, "skipped", message=skipped)

    add_case("soak" if "episodes" in report else "run", seconds, report["failures"])
    for check in report["checks"]:
        failures = [] if check["passed"] else [check["failure"]]
        why = "this kind of run does not have its signals" if check["skipped"] else "it was never judged"
        add_case(f"check: {check['name']}", "0", failures, skipped="" if check["judged"] else why)
    for trend in report.get("health", {}).values():
        failures = [] if trend["passed"] else [f"{trend['name']} grew"]
        why = "" if trend["judged"] else "there were too few samples after the warm-up"
        add_case(f"growth: {trend['name']}", "0", failures, skipped=why)
    etree.SubElement(suite, "system-out").text = printable(summary)
    for key, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error"), ("skipped",) * 2):
        suite.set(key, str(len(suite.findall(f".//{tag}"))))
    suite.set("time", seconds)
    return etree.tostring(root, encoding="UTF-8", xml_declaration=True, pretty_print=True)
