// Runs statements of Flink SQL. Prints each row that they give, or the cause of their failure.
//
//     java -cp 'JARS/*' Flink.java SETTING=VALUE STATEMENT...

import java.util.Arrays;
import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.TableEnvironment;

public class Flink {
    public static void main(String[] arguments) {
        String[] setting = arguments[0].split("=");
        var tables = TableEnvironment.create(EnvironmentSettings.inStreamingMode());
        tables.getConfig().set("parallelism.default", "1").set("rest.bind-address", "127.0.0.1");
        tables.getConfig().set(setting[0], setting[1]);
        for (String statement : Arrays.copyOfRange(arguments, 1, arguments.length)) {
            try {
                tables.executeSql(statement).collect().forEachRemaining(System.out::println);
            } catch (Throwable error) {
                while (error.getCause() != null)
                    error = error.getCause();
                System.out.println("failed: " + error.getMessage());
            }
        }
        Runtime.getRuntime().halt(0);
    }
}
