"""What a change does to source, tests and set-up, and the trees that mix its parts with the base's."""
