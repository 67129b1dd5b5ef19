import { escape, send } from "./transport.js";

export { ApiError } from "./transport.js";

export interface Settings {
  baseUrl: string;
  token: string;
  region: string;
  accountId: string;
}

export interface Bucket {
  name: string;
  dimension: number;
  metric?: "cosine" | "euclidean";
}

export interface Listing {
  keys: string[];
  truncated: boolean;
}

export class Client {
  constructor(private readonly settings: Settings) {}

  createBucket({ name, dimension, metric }: Bucket): Promise<Bucket> {
    return this.send("POST", "/buckets", { name, dimension, metric });
  }

  listVectors(bucket: string, { prefix, limit }: { prefix?: string; limit?: number } = {}): Promise<Listing> {
    let target = `/buckets/${escape(bucket)}/vectors?limit=${limit ?? 100}`;
    if (prefix !== undefined) target += `&prefix=${escape(prefix)}`;
    return this.send("GET", target);
  }

  private send<T>(method: string, target: string, body?: object): Promise<T> {
    return send(method, this.settings.baseUrl + target, this.settings.token, body);
  }
}
