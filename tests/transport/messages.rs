//! Reliable messages. Times here are the simulated clock's, so they do not depend on the machine.

use std::time::Duration;

use quadmesh::transport::{Close, Event, MAX_QUEUED_EVENTS, Profile};

use crate::network::{CLIENT, Network, Pair, SERVER, Weather, ms, noise};

#[test]
fn a_thousand_messages_arrive_once_though_the_last_datagram_is_lost_and_the_sender_goes_quiet() {
    for profile in [Profile::Mesh, Profile::Client] {
        let (mut net, link) = Network::linked(profile, Weather::clear(), 1);
        let sent: Vec<_> = (0..1000).map(|index| noise(index, 4)).collect();
        for message in &sent {
            net.client().send(link.client, message);
        }
        let mut burst = net.intercept(CLIENT);
        let bytes: usize = burst.iter().map(|datagram| datagram.bytes.len()).sum();
        assert!(bytes > 8000, "the burst holds every message");
        burst.pop();
        burst.iter().for_each(|datagram| net.deliver(datagram));
        net.collect_events();
        assert!(net.messages(SERVER).len() < sent.len());

        net.run_for(Duration::from_secs(90));
        assert_eq!(net.messages(SERVER), sent);
        assert_eq!((net.close(SERVER), net.close(CLIENT)), (None, None));
    }
}

#[test]
fn three_hundred_large_messages_are_identical_though_their_datagrams_are_reversed() {
    let (mut net, link) = Network::linked(Profile::Mesh, Weather::clear(), 2);
    let sent: Vec<_> = (0..300).map(|index| noise(index, 3000)).collect();
    for message in &sent {
        net.client().send(link.client, message);
    }
    let mut longest_flight = 0;
    for _ in 0..300 {
        for host in [CLIENT, SERVER] {
            let mut flight = Vec::new();
            for _ in 0..4 {
                net.now += ms(1);
                net.hosts[host].endpoint.handle_timeout(net.now);
                flight.extend(net.intercept(host));
            }
            longest_flight = longest_flight.max(flight.len());
            flight.iter().rev().for_each(|each| net.deliver(each));
        }
    }
    net.collect_events();
    assert!(longest_flight > 100);
    assert!(net.messages(SERVER) == sent);
}

#[test]
fn messages_of_every_size_cross_a_storm_both_ways_in_order() {
    for (profile, loss) in [(Profile::Mesh, 0.3), (Profile::Client, 0.1)] {
        let (mut net, link) = Network::linked(profile, Weather::storm(loss), 3);
        let sizes = (0..1300).step_by(7).chain([0, 50_000, 1]);
        let sent: Vec<_> = sizes.map(|size| noise(size, size)).collect();
        for message in &sent {
            net.client().send(link.client, message);
            net.server().send(link.server, message);
            net.run_for(ms(1));
        }
        for host in [SERVER, CLIENT] {
            net.await_events(host, sent.len());
            assert!(net.messages(host) == sent);
        }
    }
}

#[test]
fn a_message_of_the_largest_size_arrives_and_one_byte_more_closes_the_link() {
    let (mut net, link) = Network::linked(Profile::Mesh, Weather::clear(), 4);
    let mut message = noise(0, 64 << 20);
    net.client().send(link.client, &message);
    net.await_events(SERVER, 1);
    assert!(net.messages(SERVER) == [&message[..]]);

    message.push(0);
    net.client().send(link.client, &message);
    let before = net.server().counters().bytes_received;
    assert_eq!(net.await_close(SERVER), Close::Oversized);
    assert!(net.server().counters().bytes_received - before < 2 << 20);
    assert!(net.await_close(CLIENT).to_string().contains("size limit"));
}

#[test]
fn a_message_stuck_behind_an_outage_arrives_as_soon_as_it_ends() {
    for outage in (100..900).step_by(50) {
        let (mut net, link) = Network::linked(Profile::Mesh, Weather::clear(), 5);
        net.weather.loss = 1.0;
        net.server().send(link.server, b"award");
        net.run_for(ms(outage));
        net.weather.loss = 0.0;
        net.run_for(ms(25));
        assert_eq!(net.messages(CLIENT).len(), 1, "after {outage} ms");
    }
}

#[test]
fn a_mesh_link_at_thirty_percent_loss_is_never_silent_or_stalled_for_a_second_in_ten_minutes() {
    const TICKS: usize = 12_000;
    let (mut net, link) = Network::linked(Profile::Mesh, Weather::storm(0.3), 5);
    let start = net.now;
    let mut longest_silence = Duration::ZERO;
    for tick in 0..TICKS {
        net.client().send(link.client, &noise(tick, tick % 5 * 900));
        // The other way is mostly idle, so each of its messages is the tail of a burst.
        if tick % 20 == 0 {
            net.server().send(link.server, b"award");
        }
        for _ in 0..5 {
            net.run_for(ms(10));
            let now = net.now;
            longest_silence = longest_silence
                .max(net.server().silence(now, link.server))
                .max(net.client().silence(now, link.client));
        }
    }
    net.run_for(ms(1000));
    let mut delays = Vec::new();
    for (host, period) in [(SERVER, 1), (CLIENT, 20)] {
        assert_eq!(net.messages(host).len(), TICKS / period);
        let arrivals = net.hosts[host].events.iter().enumerate();
        delays.extend(arrivals.map(|(n, (at, _))| *at - start - ms(50) * (n * period) as u32));
    }
    delays.sort();
    let (median, worst) = (delays[delays.len() / 2], delays[delays.len() - 1]);
    println!("delay: median {median:?}, worst {worst:?}; longest silence {longest_silence:?}");
    assert!(longest_silence < ms(700) && worst < ms(700));
}

/// Megabytes a simulated second that reach the server, and bytes sent for each byte of them.
fn bulk_transfer(net: &mut Network, link: Pair, megabytes: usize) -> (f64, f64) {
    net.forget_events();
    let (start, before) = (net.now, net.client().counters().bytes_sent);
    let message = noise(0, 100_000);
    for _ in 0..megabytes * 10 {
        net.client().send(link.client, &message);
    }
    net.await_events(SERVER, megabytes * 10);
    assert_eq!(net.close(SERVER), None);
    let sent = net.client().counters().bytes_sent - before;
    let rate = megabytes as f64 / (net.now - start).as_secs_f64();
    (rate, sent as f64 / (megabytes as f64 * 1e6))
}

#[test]
fn a_mesh_link_carries_megabytes_a_second_through_heavy_loss() {
    for loss in [0.2, 0.3] {
        let (mut net, link) = Network::linked(Profile::Mesh, Weather::storm(loss), 6);
        let (rate, cost) = bulk_transfer(&mut net, link, 40);
        println!("loss {loss}: {rate:.1} MB/s, {cost:.2} bytes sent a byte");
        assert!(rate > 4.0 && cost < 2.0);
    }
}

#[test]
fn a_mesh_link_fills_a_bottleneck_without_flooding_it() {
    let weather = Weather {
        delay: ms(10),
        bottleneck: Some(5e6),
        ..Weather::default()
    };
    let (mut net, link) = Network::linked(Profile::Mesh, weather, 7);
    let (rate, cost) = bulk_transfer(&mut net, link, 20);
    println!("bottleneck of 5 MB/s: {rate:.1} MB/s, {cost:.2} bytes sent a byte");
    assert!(rate > 4.0 && cost < 1.1);
}

#[test]
fn a_mesh_link_does_not_flood_a_path_that_reorders_more_than_quic_accepts() {
    let weather = Weather {
        delay: Duration::from_micros(50),
        jitter: ms(10),
        ..Weather::storm(0.3)
    };
    let (mut net, link) = Network::linked(Profile::Mesh, weather, 7);
    let (rate, cost) = bulk_transfer(&mut net, link, 10);
    println!("heavy reordering: {rate:.1} MB/s, {cost:.2} bytes sent a byte");
    assert!(rate > 1.0 && cost < 5.0);
}

#[test]
fn a_mesh_link_regains_its_rate_after_its_route_gets_longer() {
    let (mut net, link) = Network::linked(Profile::Mesh, Weather::clear(), 8);
    net.weather.delay = ms(10);
    bulk_transfer(&mut net, link, 10);
    let (rate, _) = bulk_transfer(&mut net, link, 10);
    assert!(rate > 10.0, "{rate} MB/s");
}

#[test]
fn a_peer_that_takes_nothing_shows_as_backlog_and_is_then_closed() {
    let (mut net, link) = Network::linked(Profile::Client, Weather::clear(), 9);
    net.weather.loss = 1.0;
    let message = vec![0; 1 << 20];
    net.server().send(link.server, &message);
    assert_eq!(net.server().backlog(link.server), message.len() + 4);
    net.run_for(ms(10));
    assert!((1..message.len()).contains(&net.server().backlog(link.server)));

    for _ in 0..80 {
        net.server().send(link.server, &message);
    }
    net.collect_events();
    assert!(
        net.events(SERVER)
            .eq([&Event::Closed(link.server, Close::Backlogged)])
    );
    assert_eq!(net.server().backlog(link.server), 0);
}

#[test]
fn messages_beyond_a_full_event_queue_wait_and_none_is_lost() {
    let (mut net, link) = Network::linked(Profile::Mesh, Weather::clear(), 10);
    let count = MAX_QUEUED_EVENTS as u32 + 5000;
    for index in 0..count {
        net.client().send(link.client, &index.to_le_bytes());
    }
    for _ in 0..100 {
        for host in [CLIENT, SERVER] {
            net.now += ms(1);
            let now = net.now;
            net.hosts[host].endpoint.handle_timeout(now);
            net.intercept(host).iter().for_each(|d| net.deliver(d));
        }
    }
    net.client().send_datagram(link.client, b"no room");
    net.intercept(CLIENT).iter().for_each(|d| net.deliver(d));
    assert_eq!(net.dropped(SERVER, "queue_full"), 1);

    net.collect_events();
    let expected: Vec<_> = (0..count).map(|n| n.to_le_bytes().to_vec()).collect();
    assert!(net.messages(SERVER) == expected);
}

#[test]
fn the_same_seed_gives_the_same_timing_and_sizes() {
    let run = |profile, seed| {
        let (mut net, link) = Network::linked(profile, Weather::storm(0.2), seed);
        for tick in 0..200 {
            net.client().send(link.client, &noise(tick, tick * 20));
            net.server().send_datagram(link.server, &noise(tick, tick));
            net.run_for(ms(50));
        }
        let now = net.now;
        net.server().close(now, link.server, b"done");
        net.run_for(ms(2000));
        net.trace
    };
    for profile in [Profile::Mesh, Profile::Client] {
        assert!(run(profile, 11) == run(profile, 11));
        assert!(run(profile, 11) != run(profile, 12));
    }
}
