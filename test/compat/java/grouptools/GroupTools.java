import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.util.Arrays;
import org.apache.kafka.common.utils.Exit;

/** Runs many of Kafka's tools in one JVM. Each line in is a JSON list of a class and its arguments, and each line out what it printed. */
public class GroupTools {
    public static void main(String[] args) throws Exception {
        var json = new ObjectMapper();
        var input = new BufferedReader(new InputStreamReader(System.in));
        var output = System.out;
        Exit.setExitProcedure((status, message) -> {
            if (status != 0) throw new IllegalStateException("exit status " + status);
        });
        for (String line; (line = input.readLine()) != null; ) {
            var words = json.readValue(line, String[].class);
            var printed = new ByteArrayOutputStream();
            System.setOut(new PrintStream(printed, true));
            Class.forName("org.apache.kafka." + words[0]).getMethod("main", String[].class)
                .invoke(null, (Object) Arrays.copyOfRange(words, 1, words.length));
            output.println(json.writeValueAsString(printed.toString()));
        }
    }
}
