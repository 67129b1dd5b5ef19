import com.google.gson.Gson;
import java.io.IOException;
import java.util.Map;
import java.util.Scanner;
import vectors.ApiException;
import vectors.Client;

public class Driver {
    record Body(String name, int dimension, String metric) {}

    record Inputs(String bucket, String prefix, Integer limit, Body body) {}

    record Call(String operation, Map<String, String> client, Inputs inputs) {}

    static Object answer(String operation, Client client, Inputs in) throws IOException {
        switch (operation) {
            case "createBucket":
                return Map.of("result", client.createBucket(in.body.name, in.body.dimension, in.body.metric));
            case "listVectors":
                return Map.of("result", client.listVectors(in.bucket, in.prefix, in.limit));
            default:
                return Map.of("missing", true);
        }
    }

    public static void main(String[] arguments) throws IOException {
        var json = new Gson();
        for (var lines = new Scanner(System.in); lines.hasNextLine(); ) {
            var call = json.fromJson(lines.nextLine(), Call.class);
            var to = call.client;
            var client = new Client(to.get("base_url"), to.get("token"), to.get("region"), to.get("account_id"));
            Object said;
            try {
                said = answer(call.operation, client, call.inputs);
            } catch (ApiException e) {
                said = Map.of("error", Map.of("status", e.status, "code", e.code, "message", e.getMessage()));
            }
            System.out.println(json.toJson(said));
        }
    }
}
