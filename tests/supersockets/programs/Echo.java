// An echo server on Java NIO. Usage: java Echo.java PORT
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.*;

public class Echo {
  public static void main(String[] words) throws Exception {
    Selector selector = Selector.open();
    ServerSocketChannel listener = ServerSocketChannel.open();
    listener.bind(new InetSocketAddress(Integer.parseInt(words[0]))).configureBlocking(false);
    listener.register(selector, SelectionKey.OP_ACCEPT);
    while (true) {
      selector.select();
      for (SelectionKey key : selector.selectedKeys()) {
        if (key.isAcceptable()) {
          listener.accept().configureBlocking(false).register(
              selector, SelectionKey.OP_READ, ByteBuffer.allocateDirect(65536));
        } else {
          echo(key, (SocketChannel) key.channel(), (ByteBuffer) key.attachment());
        }
      }
      selector.selectedKeys().clear();
    }
  }

  static void echo(SelectionKey key, SocketChannel channel, ByteBuffer buffer) throws Exception {
    if (buffer.position() == 0 && channel.read(buffer) < 0) {
      channel.close();
      return;
    }
    channel.write(buffer.flip());
    key.interestOps(buffer.compact().position() == 0 ? SelectionKey.OP_READ : SelectionKey.OP_WRITE);
  }
}
