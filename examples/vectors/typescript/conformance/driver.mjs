import { createInterface } from "node:readline";
import { ApiError, Client } from "vectors";

const operations = {
  createBucket: (client, { body }) => client.createBucket(body),
  listVectors: (client, { bucket, ...options }) => client.listVectors(bucket, options),
};

async function answer({ operation, client: { base_url, token, region, account_id }, inputs }) {
  if (!operations[operation]) return { missing: true };
  const client = new Client({ baseUrl: base_url, token, region, accountId: account_id });
  try {
    return { result: (await operations[operation](client, inputs)) ?? null };
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    return { error: { status: error.status, code: error.code, message: error.message } };
  }
}

for await (const line of createInterface({ input: process.stdin })) {
  console.log(JSON.stringify(await answer(JSON.parse(line))));
}
