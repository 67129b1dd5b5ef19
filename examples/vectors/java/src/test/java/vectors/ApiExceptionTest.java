package vectors;

import static org.junit.jupiter.api.Assertions.assertEquals;

import org.junit.jupiter.api.Test;

class ApiExceptionTest {
    @Test
    void readsAsTheServerPutIt() {
        assertEquals("It is gone.", new ApiException(404, "NoSuchBucket", "It is gone.").getMessage());
    }
}
