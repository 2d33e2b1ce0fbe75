"""Loads the hook, then gives way to the module that this one hides. Any Python can read it."""

import os
import sys

if sys.version_info >= (3, 7):
    import _probatum

    _probatum.install()

sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
this = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError:
    pass
finally:
    sys.modules.setdefault(__name__, this)
