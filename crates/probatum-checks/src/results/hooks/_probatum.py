"""Reports what pytest and unittest run. It imports nothing that a project could shadow."""

from __future__ import annotations

import os
import sys
from os import access, close, write  # Tests may mock the module's own.

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Iterator

VARIABLE = "PROBATUM_REPORT"
BEST_TO_WORST = ["passed", "skipped", "failed"]
INSTALLED = ["/site-packages/", "/dist-packages/"]
CONTROLS = dict.fromkeys(range(32), " ")
UNITTEST_STATUS = {
    "addSuccess": "passed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
    "addUnexpectedSuccess": "failed",
    "addFailure": "failed",
    "addError": "failed",
}


class Report:
    """One run of a runner. While it is open, a runner that a test starts finds no report."""

    def __init__(self, runner: str) -> None:
        self.runner = runner
        self.path = os.environ[VARIABLE]
        self.file = os.open(self.path, os.O_WRONLY | os.O_APPEND)
        self.process = os.getpid()
        del os.environ[VARIABLE]
        self.say("begin")

    def selected(self) -> set[tuple[str, ...]] | None:
        """The suite and the name of each test that is to run, where not all are."""
        try:
            with open(os.path.join(os.path.dirname(self.path), "selected"), encoding="utf-8") as file:
                return {tuple(line.rstrip("\n").split("\t")) for line in file}
        except OSError:
            return None

    @staticmethod
    def begin(runner: str) -> Report | None:
        try:
            return Report(runner)
        except (KeyError, OSError):
            return None

    def say(self, *fields: str) -> None:
        line = "\t".join(field.translate(CONTROLS) for field in (self.runner, *fields))
        try:
            if os.getpid() == self.process:
                write(self.file, (line + "\n").encode("utf-8", "replace"))
        except OSError:
            pass

    def close(self, *words: str) -> None:
        for word in words:
            self.say(word)
        os.environ[VARIABLE] = self.path
        try:
            close(self.file)
        except OSError:
            pass


def worst(*statuses: str) -> str:
    return max(statuses, key=BEST_TO_WORST.index)


class PytestPlugin:
    def __init__(self, report: Report) -> None:
        self.report = report
        self.running: dict[str, str] = {}
        self.ending = ["idle"]
        self.is_broken = self.is_interrupted = False

    def pytest_sessionstart(self) -> None:
        self.ending = []

    def pytest_collectreport(self, report: Any) -> None:
        self.is_broken |= report.failed
        if report.skipped:
            self.report.say("skipped", report.nodeid, report.nodeid)

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        selected = self.report.selected()
        if selected is not None:
            items[:] = [it for it in items if tuple(it.nodeid.split("::", 1)) in selected]

    def pytest_keyboard_interrupt(self) -> None:
        self.is_interrupted = True

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.outcome not in BEST_TO_WORST:
            self.running.pop(report.nodeid, None)  # A plugin is going to run it again.
            return
        is_subtest = hasattr(report, "context")
        status = "passed" if is_subtest and report.skipped else report.outcome
        self.running[report.nodeid] = worst(self.running.get(report.nodeid, "passed"), status)
        if report.when not in ("setup", "call"):
            file, _, name = report.nodeid.partition("::")
            self.report.say(self.running.pop(report.nodeid), file, name or file)

    def pytest_sessionfinish(self, session: Any, exitstatus: int) -> None:
        internal_error, usage_error = 3, 4
        if self.is_broken or exitstatus == usage_error:
            self.ending = ["broken", "end"]
        elif session.config.option.collectonly:
            self.ending = ["idle"]
        elif not self.is_interrupted and exitstatus != internal_error:
            self.ending = ["end"]


def loading(runner: str, load: Callable[..., Any], then: Callable[[Report, Any], None]) -> Any:
    """Wraps a step that imports the project's code before any test runs."""

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True  # noqa: F841
        report = Report.begin(runner)
        if report is None:
            return load(*args, **kwargs)
        try:
            loaded = load(*args, **kwargs)
        except BaseException as error:
            report.close(*(["broken", "end"] if isinstance(error, Exception) else []))
            raise
        then(report, loaded)
        return loaded

    return wrapper


def hook_pytest(module: Any) -> None:
    def register(report: Report, config: Any) -> None:
        plugin = PytestPlugin(report)
        config.pluginmanager.register(plugin)
        config.add_cleanup(lambda: report.close(*plugin.ending))

    module._prepareconfig = loading("pytest", module._prepareconfig, register)


def unittest_id(test: Any) -> tuple[str, str]:
    if hasattr(test, "_dt_test"):
        return "", test._dt_test.name
    kind = type(test)
    module = kind.__module__
    if module == "__main__":
        module = os.path.splitext(os.path.basename(getattr(sys.modules[module], "__file__", "")))[0]
    prefix = f"{kind.__module__}.{kind.__qualname__}."
    name = test.id()
    return f"{module}.{kind.__qualname__}", name[len(prefix):] if name.startswith(prefix) else name


def cases_in(suite: Any) -> Iterator[Any]:
    for test in getattr(suite, "_tests", []):
        if hasattr(test, "_tests"):
            yield from cases_in(test)
        elif hasattr(test, "id"):
            yield test


def keep_only(suite: Any, selected: set[tuple[str, ...]]) -> None:
    def stays(test: Any) -> bool:
        if hasattr(test, "_tests"):
            keep_only(test, selected)
            return True
        return type(test).__module__ == "unittest.loader" or unittest_id(test) in selected

    suite._tests = [test for test in suite._tests if stays(test)]


class UnittestListener:
    def __init__(self, report: Report, suite: Any) -> None:
        self.report = report
        self.cases = [(type(test), unittest_id(test)) for test in cases_in(suite)]
        self.status: str | None = None

    def hear(self, method: str, test: Any, *details: Any) -> None:
        if type(test).__module__ == "unittest.loader":
            if method == "addError":
                self.report.say("broken")
            elif method == "addSkip":
                self.report.say("skipped", test._testMethodName, test._testMethodName)
        elif type(test).__name__ == "_ErrorHolder":
            self.hear_fixture(test.description, UNITTEST_STATUS.get(method, "failed"))
        elif method == "stopTest":
            if self.status:
                self.report.say(self.status, *unittest_id(test))
            self.status = None
        elif method != "addSubTest":
            self.status = worst(self.status or "passed", UNITTEST_STATUS[method])
        elif details[-1] is not None:
            self.status = "failed"

    def hear_fixture(self, description: str, status: str) -> None:
        """A class's or a module's fixture speaks for each test in it."""
        fixture, _, owner = description.rstrip(")").partition(" (")
        for kind, test in self.cases:
            if owner in (kind.__module__, f"{kind.__module__}.{kind.__qualname__}"):
                if fixture.startswith("setUp"):
                    self.report.say(status, *test)
                elif status == "failed":
                    self.report.say("failed late", *test)

    def listening(self, name: str, method: Callable[..., Any]) -> Callable[..., Any]:
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            self.hear(name, *args, *kwargs.values())
            return method(*args, **kwargs)

        return wrapper


def hook_unittest(module: Any) -> None:
    run = module.TestSuite.run

    def run_and_report(suite: Any, result: Any, *args: Any, **kwargs: Any) -> Any:
        report = Report.begin("unittest") if hasattr(result, "__dict__") else None
        if report is None:
            return run(suite, result, *args, **kwargs)
        selected = report.selected()
        if selected is not None:
            keep_only(suite, selected)
        listener = UnittestListener(report, suite)
        names = [*UNITTEST_STATUS, "addSubTest", "stopTest"]
        names = [name for name in names if hasattr(type(result), name)]
        for name in names:
            setattr(result, name, listener.listening(name, getattr(result, name)))
        try:
            outcome = run(suite, result, *args, **kwargs)
            report.say("end")
            return outcome
        finally:
            report.close()
            for name in names:
                vars(result).pop(name, None)

    module.TestSuite.run = run_and_report
    program = module.TestProgram
    program.parseArgs = loading("unittest", program.parseArgs, lambda it, _: it.close("idle"))


class Finder:
    """Hooks a runner when it is imported, so that no other program pays for it."""

    def __init__(self) -> None:
        self.hooks = {"_pytest.config": hook_pytest, "unittest": hook_unittest}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self.hooks:
            return None
        others = (it for it in sys.meta_path if it is not self and hasattr(it, "find_spec"))
        spec: Any = next(filter(None, (it.find_spec(name, path, target) for it in others)), None)
        if spec is None or type(spec.loader).__name__ != "SourceFileLoader":
            return spec
        execute = spec.loader.exec_module

        def execute_and_hook(module: Any) -> None:
            del spec.loader.exec_module
            execute(module)
            try:
                self.hooks[name](module)
            except AttributeError:
                pass  # Not a version that is known. Only its exit code is judged.

        spec.loader.exec_module = execute_and_hook
        return spec


def reuse_installed_bytecode() -> None:
    """A check's bytecode cache starts empty, for the sake of the project's own files. Without
    this, each check would compile the standard library and every dependency too."""
    importer: Any = sys.modules["_frozen_importlib_external"]
    in_empty_cache = importer.cache_from_source
    standard_library = os.path.dirname(os.__file__) + "/"

    def cache_from_source(path: Any, *args: Any, **kwargs: Any) -> Any:
        fresh = in_empty_cache(path, *args, **kwargs)
        directory = os.path.dirname(path) + "/"
        if directory.startswith(standard_library) or any(it in directory for it in INSTALLED):
            installed = f"{directory}__pycache__/{os.path.basename(fresh)}"
            if access(installed, os.R_OK):
                return installed
        return fresh

    importer.cache_from_source = cache_from_source


def follow_view() -> None:
    """In a view that lies elsewhere, an editable install must lead there, and not to the project."""
    project, view = os.environ.get("PROBATUM_PROJECT"), os.environ.get("PROBATUM_VIEW")
    if not project or not view:
        return

    def moved(path: str) -> str:
        return view + path[len(project) :] if (path + "/").startswith(project + "/") else path

    sys.path[:] = map(moved, sys.path)
    for name, module in list(sys.modules.items()):
        mapping = getattr(module, "MAPPING", {}) if name.startswith("__editable__") else {}
        mapping.update({package: moved(path) for package, path in mapping.items()})


def install() -> None:
    follow_view()
    reuse_installed_bytecode()
    if VARIABLE in os.environ:
        sys.meta_path.insert(0, Finder())
