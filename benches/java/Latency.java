import java.nio.charset.StandardCharsets;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * {@code Latency MYSQL_PORT BROKER TOPIC RATE WARM_UP_SECONDS WINDOW_SECONDS WINDOWS SENDER}: commits one-row transactions
 * at a steady rate, and prints for each window "P50_MICROS P99_MICROS TRANSACTIONS_PER_SECOND".
 *
 * <p>A delay runs from the commit time that the server logs, which debezium-json carries, to the return of the
 * consumer's poll. Both are read from this machine's clock. If SENDER is "writer", nothing needs to read the log: after
 * each commit the writer sends a record of the same size itself, with the time.
 */
final class Latency {
    private static final String COMMIT_TIME = "\"ts_us\":";

    public static void main(String[] arguments) {
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {
            error.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        int rate = Integer.parseInt(arguments[3]);
        int warmUp = rate * Integer.parseInt(arguments[4]);
        int window = rate * Integer.parseInt(arguments[5]);
        int total = warmUp + window * Integer.parseInt(arguments[6]);
        long[] commits = new long[total];
        long[] delays = new long[total];

        var partition = new TopicPartition(arguments[2], 0);
        try (var consumer = Topics.consumer(arguments[1], 1 << 20)) {
            consumer.assign(List.of(partition));
            consumer.seek(partition, 0);
            new Thread(() -> write(arguments[0], rate, total, arguments[7].equals("writer") ? sender(arguments[1], arguments[2]) : () -> { })).start();
            for (int seen = 0; seen < total; ) {
                var records = consumer.poll(Duration.ofSeconds(60));
                long now = ChronoUnit.MICROS.between(Instant.EPOCH, Instant.now());
                if (records.isEmpty() && records.nextOffsets().isEmpty()) {
                    throw new IllegalStateException("only " + seen + " of " + total + " changes arrived");
                }
                for (var record : records) {
                    commits[seen] = commitMicros(record.value());
                    delays[seen] = now - commits[seen];
                    seen++;
                }
            }
        }
        for (int start = warmUp; start < total; start += window) {
            Arrays.sort(delays, start, start + window);
            double achieved = (window - 1) * 1e6 / (commits[start + window - 1] - commits[start]);
            System.out.println(delays[start + window / 2] + " " + delays[start + window * 99 / 100] + " " + achieved);
        }
    }

    /** The first such member is the source block's. */
    private static long commitMicros(byte[] value) {
        String text = new String(value, StandardCharsets.ISO_8859_1);
        int start = text.indexOf(COMMIT_TIME) + COMMIT_TIME.length();
        return Long.parseLong(text, start, text.indexOf(',', start), 10);
    }

    private static Runnable sender(String broker, String topic) {
        var producer = new KafkaProducer<>(Map.<String, Object>of("bootstrap.servers", broker, "linger.ms", 0),
                new StringSerializer(), new StringSerializer());
        producer.partitionsFor(topic);
        String rest = "," + "x".repeat(600);
        return () -> producer.send(new ProducerRecord<>(topic, COMMIT_TIME + ChronoUnit.MICROS.between(Instant.EPOCH, Instant.now()) + rest));
    }

    /** Keeps to a timetable, so that a stall is followed by a burst, as with independent clients. */
    private static void write(String port, int rate, int total, Runnable afterCommit) {
        String url = "jdbc:mysql://127.0.0.1:" + port + "/bench?sslMode=DISABLED&useServerPrepStmts=true";
        try (var connection = DriverManager.getConnection(url, "root", "");
                var insert = connection.prepareStatement("INSERT INTO live (k, c) VALUES (?, REPEAT('x', 120))")) {
            long start = System.nanoTime();
            for (int n = 0; n < total; n++) {
                LockSupport.parkNanos(start + n * 1_000_000_000L / rate - System.nanoTime());
                insert.setInt(1, n);
                insert.executeUpdate();
                afterCommit.run();
            }
        } catch (SQLException error) {
            throw new IllegalStateException(error);
        }
    }
}
