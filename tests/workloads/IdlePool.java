// Has a pool of idle threads, beside the JVM's own, while it sleeps or contends for a monitor.
// Right answer: the sleep or the monitor held it up, and no idle thread did.
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

public class IdlePool {
    static synchronized void hold() {
        for (long end = System.nanoTime() + 300_000_000L; System.nanoTime() < end;) {}
    }

    public static void main(String[] arguments) throws Exception {
        ExecutorService pool = Executors.newFixedThreadPool(6);
        for (int i = 0; i < 6; i++)
            pool.submit(() -> {}).get();
        if (arguments[0].equals("sleep")) {
            Thread.sleep(1000);
        } else {
            var other = pool.submit(IdlePool::hold);
            hold();
            other.get();
        }
        pool.shutdown();
    }
}
