# shellcheck shell=bash
# Small projects that depend on `early`, with one test that is red until "broken" becomes "mended".
#
# Each toolchain's file defines these, for a registry at $REGISTRY:
#   set_up      what the person has done before any run
#   reinstall   throws away what is installed in the project, and installs it again
#   add         makes the project depend on `fresh`, which nobody has fetched
#   run_tests   the person's own install and test, after the runs

write() {
  mkdir -p "$(dirname "$1")"
  cat >"$1"
}

python_project() {
  printf '%s\n' .venv __pycache__ .pdm-python >.gitignore
  write calc.py <<'END'
import early

def state():
    return early.NAME + " broken"
END
  write test_calc.py <<'END'
import unittest
import calc

class State(unittest.TestCase):
    def test_state(self):
        self.assertEqual(calc.state(), "early mended")
END
}

pyproject() {
  python_project
  printf '[project]\nname = "calc"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = ["early"]\n%b' "$1" >pyproject.toml
}

# Takes the test script, and the line that imports `it`.
node_project() {
  printf '%s\n' node_modules .yarn '.pnp.*' >.gitignore
  echo "{\"name\": \"calc\", \"scripts\": {\"test\": \"$1\"}, \"dependencies\": {\"early\": \"1.0.0\"}}" >package.json
  echo "exports.state = () => require('early').NAME + ' broken';" >calc.js
  write test/calc.test.js <<END
$2
it('has a state', () => require('assert').strictEqual(require('../calc.js').state(), 'early mended'));
END
  printf '%s\n' "registry=$REGISTRY/npm/" audit=false update-notifier=false >~/.npmrc
}

java_project() {
  printf '%s\n' target build .gradle >.gitignore
  write src/main/java/Calc.java <<'END'
public class Calc {
    public static String state() throws Exception {
        return new String(Calc.class.getResourceAsStream("/early.txt").readAllBytes()) + " broken";
    }
}
END
  write src/test/java/CalcTest.java <<'END'
public class CalcTest {
    @org.junit.Test
    public void hasAState() throws Exception {
        org.junit.Assert.assertEquals("early mended", Calc.state());
    }
}
END
  # Debian's own repository has JUnit and Maven's plugins.
  cp -rsn /usr/share/maven-repo/. ../registry/maven
}
