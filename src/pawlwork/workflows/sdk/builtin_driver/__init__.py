"""The built-in driver, which checks an SDK that has no driver of its own.

A program in `programs/` lists the SDK's signatures and calls its methods. All decisions are made here, outside the
sandbox: `clients` fills a constructor, `discovery` finds each operation's method, `binding` fills that method's
arguments from a case, and `answers` reads what it returned.
"""
