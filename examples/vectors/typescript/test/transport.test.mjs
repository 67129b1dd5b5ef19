import assert from "node:assert/strict";
import { test } from "node:test";
import { ApiError } from "vectors";

test("an error reads as the server put it", () => {
  assert.equal(new ApiError(404, "NoSuchBucket", "It is gone.").message, "It is gone.");
});
