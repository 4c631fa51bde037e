// Runs the real Debezium, and prints each record as a line of JSON until standard input ends.
//
//     java -cp 'JARS/*' Debezium.java NAME=VALUE...

import com.fasterxml.jackson.databind.ObjectMapper;
import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.Json;
import java.util.Properties;

public class Debezium {
    static final ObjectMapper MAPPER = new ObjectMapper();

    static void print(ChangeEvent<String, String> event) {
        var line = MAPPER.createObjectNode();
        line.put("topic", event.destination()).put("key", event.key()).put("value", event.value());
        var headers = line.putObject("headers");
        event.headers().forEach(header -> headers.put(header.getKey(), (String) header.getValue()));
        System.out.println(line);
    }

    public static void main(String[] arguments) throws Exception {
        var settings = new Properties();
        for (String argument : arguments) {
            String[] parts = argument.split("=", 2);
            settings.setProperty(parts[0], parts[1]);
        }
        var engine = DebeziumEngine.create(Json.class, Json.class, Json.class)
            .using(settings)
            .using((success, message, error) -> System.exit(1))
            .notifying(Debezium::print)
            .build();
        new Thread(engine).start();
        System.in.readAllBytes();
        Runtime.getRuntime().halt(0);
    }
}
