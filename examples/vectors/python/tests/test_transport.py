from vectors import ApiError


def test_an_error_reads_as_the_server_put_it():
    assert str(ApiError(404, "NoSuchBucket", "It is gone.")) == "404 NoSuchBucket: It is gone."
