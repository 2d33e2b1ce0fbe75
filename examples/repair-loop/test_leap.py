import unittest

from leap import is_leap


class Leap(unittest.TestCase):
    def test_every_fourth_year(self):
        self.assertEqual([is_leap(2023), is_leap(2024)], [False, True])

    def test_not_a_century(self):
        self.assertFalse(is_leap(1900))

    def test_but_every_fourth_century(self):
        self.assertTrue(is_leap(2000))
