// Label one JPEG file: client PICTURE.jpg [ENDPOINT]
// On Debian: apt install g++ cppzmq-dev libmsgpack-cxx-dev
//            g++ -std=c++17 -DMSGPACK_NO_BOOST client.cpp -o client -lzmq

#include <cstdio>
#include <fstream>
#include <iterator>
#include <map>
#include <string>
#include <vector>

#include <msgpack.hpp>
#include <zmq.hpp>

struct Header {
    int v = 1;
    std::string camera = "example";
    std::string encoding = "jpeg";
    MSGPACK_DEFINE_MAP(v, camera, encoding);
};

// Keys that are not named here are skipped.
struct Reply {
    std::map<std::string, std::string> error;
    unsigned width = 0, height = 0;
    std::vector<std::string> classes;
    std::vector<unsigned char> labels;
    std::map<std::string, double> coverage;
    MSGPACK_DEFINE_MAP(error, width, height, classes, labels, coverage);
};

static int fail(const std::string& message) {
    std::fprintf(stderr, "%s\n", message.c_str());
    return 1;
}

int main(int argc, char** argv) {
    if (argc < 2) return fail("usage: client PICTURE.jpg [ENDPOINT]");
    std::ifstream file(argv[1], std::ios::binary);
    if (!file) return fail("cannot read the picture");
    const std::string jpeg(std::istreambuf_iterator<char>(file), {});

    zmq::context_t context;
    zmq::socket_t socket(context, zmq::socket_type::req);
    socket.set(zmq::sockopt::rcvtimeo, 30000);
    socket.set(zmq::sockopt::linger, 0);
    socket.connect(argc > 2 ? argv[2] : "tcp://127.0.0.1:7453");

    msgpack::sbuffer header;
    msgpack::pack(header, Header{});
    socket.send(zmq::buffer(header.data(), header.size()), zmq::send_flags::sndmore);
    socket.send(zmq::buffer(jpeg), zmq::send_flags::none);

    zmq::message_t message;
    if (!socket.recv(message)) return fail("no answer");
    const auto reply = msgpack::unpack(message.data<char>(), message.size())->as<Reply>();
    if (!reply.error.empty()) return fail(reply.error.at("message"));

    const unsigned centre = reply.labels.at(reply.height / 2 * reply.width + reply.width / 2);
    std::printf("%ux%u, centre: %s\n", reply.width, reply.height,
                centre != 255 ? reply.classes.at(centre).c_str() : "no label");
    for (const auto& [name, share] : reply.coverage) std::printf("%s %.3f\n", name.c_str(), share);
}
