#include <fstream>
#include <string>

int main() {
  const std::string block(1 << 16, 'x');
  std::ofstream out("streams");
  for (int i = 0; i < 50; ++i) {
    out << block;           // first
    out << block << block;  // second
  }
  out.close();
  std::ifstream in("streams");
  std::string all;
  std::getline(in, all);  // read
  return all.size() == 150 * block.size() ? 0 : 1;
}
