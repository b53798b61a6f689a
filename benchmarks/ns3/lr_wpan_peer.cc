// ns-3's IEEE 802.15.4 model, with default CSMA-CA, on a channel that keeps neighbour lists.
//
// In each round, every sender queues its frames at a uniform time within the backoff window.
//
// Standard input:
//   node_count link_count round_count backoff_s payload_bytes frames_per_round retries
//   for each node: its destination, which is a node index, BROADCAST or SILENT
//   for each link: sender receiver gain_db
// Standard output: a JSON object with the counts, and the CPU time of the simulation.

#include <ns3/core-module.h>
#include <ns3/lr-wpan-mac.h>
#include <ns3/lr-wpan-net-device.h>
#include <ns3/mac16-address.h>
#include <ns3/node.h>
#include <ns3/packet.h>
#include <ns3/spectrum-channel.h>
#include <ns3/spectrum-value.h>

#include <cmath>
#include <ctime>
#include <iostream>
#include <unordered_map>
#include <vector>

using namespace ns3;

constexpr int BROADCAST = -1;
constexpr int SILENT = -2;
constexpr unsigned ACK_BYTES = 5;  // without the PHY header
constexpr double ROUND_S = 4.0;

// The stock channel visits every node for each frame, which would make ns-3 a slower peer.
class NeighbourListChannel : public SpectrumChannel {
  public:
    void AddLink(Ptr<SpectrumPhy> sender, Ptr<SpectrumPhy> receiver, double gain_db) {
        links_[PeekPointer(sender)].push_back({receiver, std::pow(10.0, gain_db / 10)});
    }

    void StartTx(Ptr<SpectrumSignalParameters> sent) override {
        for (const Link& link : links_[PeekPointer(sent->txPhy)]) {
            Ptr<SpectrumSignalParameters> received = sent->Copy();
            *received->psd *= link.gain;
            Simulator::Schedule(NanoSeconds(1), &SpectrumPhy::StartRx, link.receiver, received);
        }
    }

    void AddRx(Ptr<SpectrumPhy>) override {}
    void RemoveRx(Ptr<SpectrumPhy>) override {}
    std::size_t GetNDevices() const override { return 0; }
    Ptr<NetDevice> GetDevice(std::size_t) const override { return nullptr; }

  private:
    struct Link {
        Ptr<SpectrumPhy> receiver;
        double gain;
    };

    std::unordered_map<SpectrumPhy*, std::vector<Link>> links_;
};

struct Counts {
    long delivered = 0;
    long acknowledged = 0;
    long attempts = 0;
};

Counts counts;
std::vector<int> destinations;
std::vector<uint64_t> last_delivered_uids;  // by sender, so that a retransmission counts once

Mac16Address GetAddress(int node) {
    uint16_t number = node == BROADCAST ? 0xffff : node + 1;
    uint8_t bytes[2] = {uint8_t(number >> 8), uint8_t(number)};
    Mac16Address address;
    address.CopyFrom(bytes);
    return address;
}

void CountDelivery(McpsDataIndicationParams indication, Ptr<Packet> packet) {
    uint8_t bytes[2];
    indication.m_srcAddr.CopyTo(bytes);
    int sender = (bytes[0] << 8 | bytes[1]) - 1;
    bool is_duplicate = last_delivered_uids[sender] == packet->GetUid();
    counts.delivered += destinations[sender] == BROADCAST || !is_duplicate;
    last_delivered_uids[sender] = packet->GetUid();
}

void CountAcknowledgement(McpsDataConfirmParams confirmation) {
    counts.acknowledged += confirmation.m_status == IEEE_802_15_4_SUCCESS;
}

void CountAttempt(Ptr<const Packet> frame) { counts.attempts += frame->GetSize() > ACK_BYTES; }

void SendFrames(Ptr<LrWpanMac> mac, int destination, int payload_bytes, int frame_count) {
    McpsDataRequestParams request;
    request.m_srcAddrMode = request.m_dstAddrMode = SHORT_ADDR;
    request.m_dstPanId = mac->GetPanId();
    request.m_dstAddr = GetAddress(destination);
    request.m_txOptions = destination == BROADCAST ? TX_OPTION_NONE : TX_OPTION_ACK;
    for (int frame = 0; frame < frame_count; ++frame) {
        mac->McpsDataRequest(request, Create<Packet>(payload_bytes));
    }
}

int main() {
    int node_count, link_count, round_count, payload_bytes, frames_per_round, retries;
    double backoff_s;
    std::cin >> node_count >> link_count >> round_count >> backoff_s >> payload_bytes >>
        frames_per_round >> retries;
    destinations.resize(node_count);
    last_delivered_uids.assign(node_count, UINT64_MAX);

    auto channel = CreateObject<NeighbourListChannel>();
    std::vector<Ptr<LrWpanNetDevice>> devices;
    for (int node = 0; node < node_count; ++node) {
        std::cin >> destinations[node];
        auto device = CreateObject<LrWpanNetDevice>();
        device->SetAddress(GetAddress(node));
        device->SetChannel(channel);
        CreateObject<Node>()->AddDevice(device);
        Ptr<LrWpanMac> mac = device->GetMac();
        mac->SetMacMaxFrameRetries(retries);
        mac->SetMcpsDataIndicationCallback(MakeCallback(&CountDelivery));
        mac->TraceConnectWithoutContext("MacTx", MakeCallback(&CountAttempt));
        if (destinations[node] >= 0) {
            mac->SetMcpsDataConfirmCallback(MakeCallback(&CountAcknowledgement));
        }
        devices.push_back(device);
    }
    for (int link = 0; link < link_count; ++link) {
        int sender, receiver;
        double gain_db;
        std::cin >> sender >> receiver >> gain_db;
        channel->AddLink(devices[sender]->GetPhy(), devices[receiver]->GetPhy(), gain_db);
    }
    if (!std::cin) {
        std::cerr << "standard input is incomplete\n";
        return 1;
    }

    auto uniform = CreateObject<UniformRandomVariable>();
    std::clock_t start_time = std::clock();
    for (int round = 0; round < round_count; ++round) {
        for (int node = 0; node < node_count; ++node) {
            if (destinations[node] != SILENT) {
                Simulator::Schedule(Seconds(uniform->GetValue(0, backoff_s)), &SendFrames,
                                    devices[node]->GetMac(), destinations[node], payload_bytes,
                                    frames_per_round);
            }
        }
        Simulator::Stop(Seconds(ROUND_S));
        Simulator::Run();
    }
    double cpu_s = double(std::clock() - start_time) / CLOCKS_PER_SEC;
    std::cout << "{\"delivered\": " << counts.delivered << ", \"acknowledged\": "
              << counts.acknowledged << ", \"attempts\": " << counts.attempts
              << ", \"cpu_s\": " << cpu_s << "}\n";
    Simulator::Destroy();
}
