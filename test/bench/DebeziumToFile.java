// Runs Debezium until it has written so many changes to a file, as lines of JSON.
//
//     java -cp 'JARS/*' DebeziumToFile.java FILE CHANGES NAME=VALUE...

import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.Json;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Properties;
import java.util.concurrent.atomic.AtomicLong;

public class DebeziumToFile {
    public static void main(String[] arguments) throws Exception {
        var out = Files.newBufferedWriter(Path.of(arguments[0]));
        var left = new AtomicLong(Long.parseLong(arguments[1]));
        var settings = new Properties();
        for (String argument : Arrays.copyOfRange(arguments, 2, arguments.length))
            settings.setProperty(argument.split("=", 2)[0], argument.split("=", 2)[1]);
        DebeziumEngine.create(Json.class)
            .using(settings)
            .using((success, message, error) -> {
                System.err.println(message);
                Runtime.getRuntime().halt(1);
            })
            .notifying((events, committer) -> {
                try {
                    for (var event : events)
                        out.append(event.value()).append('\n');
                    out.flush();
                } catch (java.io.IOException error) {
                    throw new java.io.UncheckedIOException(error);
                }
                if (left.addAndGet(-events.size()) <= 0)
                    Runtime.getRuntime().halt(0);
            })
            .build()
            .run();
    }
}
