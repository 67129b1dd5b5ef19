package vectors;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.Gson;
import java.io.IOException;
import java.net.HttpURLConnection;
import java.net.URI;
import java.net.URLEncoder;

record Transport(String baseUrl, String token) {
    private static final Gson JSON = new Gson();

    private record Refusal(String code, String message) {}

    static String escape(String text) {
        return URLEncoder.encode(text, UTF_8).replace("+", "%20");
    }

    <T> T send(String method, String target, Object body, Class<T> result) throws IOException {
        var http = (HttpURLConnection) URI.create(baseUrl + target).toURL().openConnection();
        http.setRequestMethod(method);
        http.setRequestProperty("Authorization", "Bearer " + token);
        http.setRequestProperty("Content-Type", "application/json");
        if (body != null) {
            http.setDoOutput(true);
            http.getOutputStream().write(JSON.toJson(body).getBytes(UTF_8));
        }
        if (http.getResponseCode() >= 400) {
            var told = JSON.fromJson(new String(http.getErrorStream().readAllBytes(), UTF_8), Refusal.class);
            throw new ApiException(http.getResponseCode(), told.code(), told.message());
        }
        return result == null ? null : JSON.fromJson(new String(http.getInputStream().readAllBytes(), UTF_8), result);
    }
}
