import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;

/** A selector loop. The request "contend" makes it wait for a monitor that "culprit" holds. */
public class MonitorServer {
    static final Object monitor = new Object();
    static int entries;

    static void contend() throws InterruptedException {
        CountDownLatch taken = new CountDownLatch(1);
        Runnable hold = () -> {
            synchronized (monitor) {
                taken.countDown();
                LockSupport.parkNanos(700_000_000);
            }
        };
        new Thread(hold, "culprit").start();
        taken.await();
        synchronized (monitor) {
            entries++;
        }
    }

    public static void main(String[] arguments) throws Exception {
        Selector selector = Selector.open();
        ServerSocketChannel server = ServerSocketChannel.open(StandardProtocolFamily.UNIX);
        server.bind(UnixDomainSocketAddress.of(arguments[0]));
        server.configureBlocking(false).register(selector, SelectionKey.OP_ACCEPT);
        while (true) {
            selector.select();
            selector.selectedKeys().clear();
            try (SocketChannel client = server.accept()) {
                ByteBuffer request = ByteBuffer.allocate(64);
                if (client == null || client.read(request) <= 0) {
                    continue;
                }
                if (request.get(0) == 'c') {
                    contend();
                }
                client.write(ByteBuffer.wrap("done\n".getBytes()));
            }
        }
    }
}
