// Parses, edits and prints generated URLs with both of Ada's representations.
#include <cstdio>
#include <string>

#include "ada.h"
#include "work.h"

static const char *const SCHEMES[] = {"https://", "HTTP://user:p w@", "ws://", "file://", "git://"};
static const char *const HOSTS[] = {"example.org", "Bücher.example:8080", "0x7f.1",
                                    "[2001:db8::1]", "xn--nxasmq6b.example", "bad host"};
static const char *const STEPS[] = {"/a", "/..", "/%7Eb c", "/./é", "\\d", "/index.html"};

template <class Url> static int rewrite(const std::string &text) {
  auto url = ada::parse<Url>(text);
  if (!url) return 0;
  ada::url_search_params parameters(url->get_search());
  parameters.append("next", ANY(STEPS));
  parameters.sort();
  url->set_search(parameters.to_string());
  url->set_host(ANY(HOSTS));
  url->set_port(std::to_string(below(70000)));
  std::string printed = url->get_origin().append(url->get_href());
  digest(printed.data(), printed.size());
  return 1;
}

int main() {
  int valid = 0;
  for (int i = 0; i < 60000; i++) {
    std::string text = ANY(SCHEMES);
    text += ANY(HOSTS);
    for (int steps = below(6); steps > 0; steps--) text += ANY(STEPS);
    text += "?z=" + std::to_string(i) + "&a=b+c#top";
    valid += rewrite<ada::url>(text);
    valid += rewrite<ada::url_aggregator>(text);
  }
  std::printf("%d valid, checksum %08x\n", valid, checksum);
}
