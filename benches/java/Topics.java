import java.io.BufferedOutputStream;
import java.io.BufferedReader;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.utils.ByteUtils;

/**
 * {@code Topics BROKER}: answers each line "VERB TOPIC" of its input with a number. Topics have one partition.
 * For "values", each value comes first, after its length as a varint, and then a length of zero.
 */
final class Topics {
    public static void main(String[] arguments) throws Exception {
        Map<String, Object> settings = Map.of("bootstrap.servers", arguments[0]);
        var input = new BufferedReader(new InputStreamReader(System.in));
        try (var admin = Admin.create(settings); var consumer = consumer(arguments[0], 16 << 20)) {
            for (String line; (line = input.readLine()) != null; ) {
                String[] words = line.split(" ");
                var partition = new TopicPartition(words[1], 0);
                switch (words[0]) {
                    case "create" -> admin.createTopics(List.of(new NewTopic(words[1], 1, (short) 1))).all().get();
                    case "delete" -> admin.deleteTopics(List.of(words[1])).all().get();
                    default -> { }
                }
                System.out.println(switch (words[0]) {
                    case "create", "end" -> end(consumer, partition);
                    case "count" -> countValues(consumer, partition, OutputStream.nullOutputStream());
                    case "values" -> countValues(consumer, partition, System.out);
                    default -> 0;
                });
            }
        }
    }

    static KafkaConsumer<byte[], byte[]> consumer(String broker, int fetchBytes) {
        return new KafkaConsumer<>(
                Map.of("bootstrap.servers", broker, "isolation.level", "read_committed", "max.partition.fetch.bytes", fetchBytes,
                        "receive.buffer.bytes", -1, "max.poll.records", 10_000),
                new ByteArrayDeserializer(), new ByteArrayDeserializer());
    }

    private static long end(KafkaConsumer<?, ?> consumer, TopicPartition partition) {
        return consumer.endOffsets(List.of(partition)).get(partition);
    }

    /** Offsets would also count tombstones and transaction markers. */
    private static long countValues(KafkaConsumer<?, byte[]> consumer, TopicPartition partition, OutputStream copy) throws IOException {
        var values = new DataOutputStream(new BufferedOutputStream(copy, 1 << 16));
        consumer.assign(List.of(partition));
        consumer.seek(partition, 0);
        long count = 0;
        // The end is asked for again, since the last commit marker is written after its producer is told of success.
        for (long end; consumer.position(partition) < (end = end(consumer, partition)); ) {
            while (consumer.position(partition) < end) {
                for (var record : consumer.poll(Duration.ofMillis(100))) {
                    if (record.value() != null) {
                        count++;
                        ByteUtils.writeUnsignedVarint(record.value().length, values);
                        values.write(record.value());
                    }
                }
            }
        }
        values.write(0);
        values.flush();
        consumer.unsubscribe();
        return count;
    }
}
