package vectors;

import java.io.IOException;

/** A request that the server refused. */
public final class ApiException extends IOException {
    public final int status;
    public final String code;

    ApiException(int status, String code, String message) {
        super(message);
        this.status = status;
        this.code = code;
    }
}
