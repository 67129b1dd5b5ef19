package vectors;

import static vectors.Transport.escape;

import java.io.IOException;
import java.util.List;

/** Calls the API for one account in one region. An optional value is null where it is left out. */
public final class Client {
    public record Bucket(String name, int dimension, String metric) {}

    public record Listing(List<String> keys, boolean truncated) {}

    public final String region;
    public final String accountId;
    private final Transport transport;

    public Client(String baseUrl, String token, String region, String accountId) {
        this.transport = new Transport(baseUrl, token);
        this.region = region;
        this.accountId = accountId;
    }

    public Bucket createBucket(String name, int dimension, String metric) throws IOException {
        return transport.send("POST", "/buckets", new Bucket(name, dimension, metric), Bucket.class);
    }

    public Listing listVectors(String bucket, String prefix, Integer limit) throws IOException {
        var target = "/buckets/" + escape(bucket) + "/vectors?limit=" + (limit == null ? 100 : limit);
        if (prefix != null) {
            target += "&prefix=" + escape(prefix);
        }
        return transport.send("GET", target, null, Listing.class);
    }
}
