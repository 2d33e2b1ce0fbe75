import unittest

from stock import can_ship


class Stock(unittest.TestCase):
    def test_too_few(self):
        self.assertFalse(can_ship(1, 2))
