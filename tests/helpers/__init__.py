"""Parts that the tests share: a scripted model, repositories, and a quick way to start `pawl`."""
