"""The reviewer, a read-only role that judges what checks cannot. Start at `reviews.py`."""
