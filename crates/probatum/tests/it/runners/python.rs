use crate::world::{World, assert_has, assert_lacks};

const PYTEST: &str = r#"
import pytest, subprocess, sys
def test_add(): print("test_calc.py::test_fake PASSED")
def test_wrong(): assert 1 == 2
@pytest.mark.xfail
def test_known(): assert 0
@pytest.fixture
def broken(): raise OSError
def test_set_up(broken): pass
def test_nested(): assert subprocess.call([sys.executable, "-m", "pytest", "-k", "wrong"]) == 1
class TestCalc:
    @pytest.mark.parametrize("n", [1])
    def test_add(self, n): pytest.skip()
"#;

#[test]
fn pytest_gives_names_however_it_is_reached() {
    let world = World::with(&[
        ("test_calc.py", PYTEST),
        ("calc.py", "def add():\n    '''\n    >>> 1\n    1\n    '''\n"),
        ("pytest.ini", "[pytest]\naddopts = --doctest-modules --junitxml=own.xml\n"),
        ("Makefile", "test:\n\tPYTHONPATH=src python3 -m pytest -v\n"),
    ]);
    for command in ["pytest -q", "make test"] {
        let output = world.assert_reads(
            command,
            &[
                "pytest Summary",
                "Passed calc.py | calc.add",
                "Skipped test_calc.py | TestCalc::test_add[1]",
                "Passed test_calc.py | test_add",
                "Skipped test_calc.py | test_known",
                "Passed test_calc.py | test_nested",
                "Failed test_calc.py | test_set_up",
                "Failed test_calc.py | test_wrong",
            ],
        );
        assert_has(&output, "assert 1 == 2");
        assert_lacks(&output, "_probatum");
    }
    assert!(world.has("own.xml"));
}

#[test]
fn pytest_says_how_far_it_came() {
    let world = World::with(&[
        ("test_broken.py", "import nosuch"),
        ("test_exits.py", "import os\ndef test_a(): pass\ndef test_b(): os._exit(0)\n"),
        ("test_skips.py", "import pytest\npytest.importorskip('nosuch')\n"),
        ("test_quits.py", "import pytest\ndef test_a(): pytest.exit('enough', returncode=0)\n"),
    ]);
    world.assert_reads("pytest test_broken.py", &["pytest BuildFailure"]);
    world.assert_reads(
        "pytest test_exits.py",
        &["pytest CutShort", "Passed test_exits.py | test_a"],
    );
    world.assert_reads(
        "pytest test_skips.py",
        &["pytest Summary", "Skipped test_skips.py | test_skips.py"],
    );
    world.assert_reads("pytest test_quits.py", &["pytest CutShort"]);
    world.assert_reads("pytest test_exits.py -k nosuch", &["pytest Summary"]);
    world.write("conftest.py", "import nosuch");
    world.assert_reads("pytest", &["pytest BuildFailure"]);
}

const UNITTEST: &str = r#"
import calc, doctest, unittest
class CalcTest(unittest.TestCase):
    def test_add(self): "Its docstring."
    def test_each(self):
        with self.subTest(1): self.fail()
    @unittest.expectedFailure
    def test_known(self): self.fail()
class SetUp(unittest.TestCase):
    setUpClass = classmethod(lambda _: 1 / 0)
    def test_a(self): pass
class TearDown(unittest.TestCase):
    tearDownClass = classmethod(lambda _: 1 / 0)
    def test_a(self): pass
def load_tests(loader, tests, pattern): return unittest.TestSuite([tests, doctest.DocTestSuite(calc)])
"#;

#[test]
fn unittest_gives_names_however_it_is_reached() {
    let world = World::with(&[
        ("test_calc.py", UNITTEST),
        ("calc.py", "def add():\n    '''\n    >>> 1\n    1\n    '''\n"),
        ("Makefile", "test:\n\tPYTHONPATH=src python3 -m unittest -v\n"),
    ]);
    for command in ["python3 -m unittest", "make test"] {
        world.assert_reads(
            command,
            &[
                "unittest Summary",
                "Passed  | calc.add",
                "Passed test_calc.CalcTest | test_add",
                "Failed test_calc.CalcTest | test_each",
                "Skipped test_calc.CalcTest | test_known",
                "Failed test_calc.SetUp | test_a",
                "Failed test_calc.TearDown | test_a",
            ],
        );
    }
}

#[test]
fn unittest_says_how_far_it_came() {
    let world = World::new();
    world.assert_reads("python3 -m unittest", &["unittest Summary"]);
    world.write("test_a.py", "def (");
    world.assert_reads("python3 -m unittest", &["unittest BuildFailure"]);
    world.assert_reads("python3 -m unittest test_a", &["unittest BuildFailure"]);
    world.write("test_a.py", "raise SystemExit(0)");
    world.assert_reads("python3 -m unittest test_a", &["unittest CutShort"]);
    world.write(
        "test_a.py",
        "import os, unittest\nclass A(unittest.TestCase):\n    def test_a(self): os._exit(0)\n",
    );
    world.assert_reads("python3 -m unittest", &["unittest CutShort"]);
}

#[test]
fn the_users_own_python_path_and_sitecustomize_still_work() {
    let world = World::with(&[("lib/sitecustomize.py", "print('customised')")]);
    let output = world.var("PYTHONPATH", "lib").assert_reads("python3 -c 0", &["exit code 0"]);
    assert_eq!(output, "customised");
}

#[test]
fn only_the_projects_own_files_are_compiled_afresh() {
    let show = "import json, pluggy, calc
print(*('__pycache__' in it.__cached__ for it in (json, pluggy, calc)))";
    let world = World::with(&[("show.py", show), ("calc.py", "")]);
    assert_eq!(world.assert_reads("python3 show.py", &["exit code 0"]), "True True False");
}
