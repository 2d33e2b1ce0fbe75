turns:
  - calls:
      - {tool: edit, arguments: {path: stock.py, old_text: "in_stock > ", new_text: "in_stock >= "}}
      - tool: edit
        arguments:
          path: test_stock.py
          old_text: "can_ship(1, 2))\n"
          new_text: "can_ship(1, 2))\n\n    def test_the_last_ones(self):\n        self.assertTrue(can_ship(2, 2))\n"
  - text: An order can now take the last items in stock, and a test shows it.
