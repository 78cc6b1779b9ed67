// The JVM turns faults into exceptions: null references, and a stack that reaches its guard page.
public class NullChecks {
  static int descend(int depth) {
    return descend(depth + 1) + 1;
  }

  public static void main(String[] arguments) {
    int[][] rows = {{1}, null};
    int caught = 0;
    for (int step = 0; step < 20000; ++step) {
      try {
        caught += rows[step % 2].length - 1;
      } catch (NullPointerException error) {
        ++caught;
      }
    }
    try {
      descend(0);
    } catch (StackOverflowError error) {
      if (caught == 10000) System.out.println("survived");
    }
  }
}
