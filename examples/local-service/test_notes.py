import sqlite3
import unittest

from notes import migrate, notes


class Notes(unittest.TestCase):
    def test_a_new_database_has_a_welcome(self):
        migrate(database := sqlite3.connect(":memory:"))
        self.assertEqual(notes(database), ["Welcome"])
