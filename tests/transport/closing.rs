//! How links end.

use std::time::Duration;

use quadmesh::transport::{Close, Endpoint, Event, LinkId, MAX_CLOSE_REASON, Profile};

use crate::network::{CLIENT, Network, SERVER, Weather, ms, noise, secret, settings};

#[test]
fn a_reason_reaches_the_peer_through_heavy_loss_and_a_full_window() {
    let reason = noise(0, MAX_CLOSE_REASON);
    for seed in 0..100 {
        let profile = [Profile::Mesh, Profile::Client][seed as usize % 2];
        let (mut net, link) = Network::linked(profile, Weather::storm(0.0), seed);
        net.weather.loss = 0.3;
        net.server().send(link.server, &[0; 300_000]);
        net.run_for(ms(5));
        let now = net.now;
        net.server().close(now, link.server, &reason);
        assert_eq!(net.await_close(CLIENT), Close::ByPeer(reason.clone()));
        net.run_until("both ends forgetting the link", |net| {
            net.server().link_count() + net.client().link_count() == 0
        });
        assert_eq!(net.events(SERVER).count(), 0);
        assert_eq!(net.server().poll_timeout(), None);
    }
}

#[test]
fn a_refused_peer_learns_why_and_a_long_reason_is_cut() {
    let mut net = Network::new(Profile::Client, Weather::clear(), 1);
    let link = net.greet();
    let now = net.now;
    net.server().close(now, link.server, &[b'x'; 5000]);
    let cut = vec![b'x'; MAX_CLOSE_REASON];
    assert_eq!(net.await_close(CLIENT), Close::ByPeer(cut));
}

#[test]
fn one_transmit_after_a_close_carries_the_last_message_and_the_reason() {
    let (mut net, link) = Network::linked(Profile::Mesh, Weather::clear(), 2);
    let now = net.now;
    net.client().send(link.client, b"last");
    net.client().close(now, link.client, b"bye");
    net.intercept(CLIENT).iter().for_each(|d| net.deliver(d));
    net.collect_events();
    assert!(net.events(SERVER).eq(&[
        Event::Message(link.server, "last".into()),
        Event::Closed(link.server, Close::ByPeer("bye".into())),
    ]));
}

#[test]
fn closing_withdraws_the_links_queued_events_and_later_calls_do_nothing() {
    let (mut net, link) = Network::linked(Profile::Mesh, Weather::clear(), 3);
    let now = net.now;
    net.client().send(link.client, b"commit");
    net.client().send_datagram(link.client, b"input");
    net.client().close(now, link.client, b"bye");
    net.intercept(CLIENT).iter().for_each(|d| net.deliver(d));

    for id in [link.server, LinkId(999)] {
        net.server().close(now, id, b"refused");
        net.server().send(id, b"late");
        net.server().send_datagram(id, b"late");
        net.server().trust(id);
        assert_eq!(net.server().link_stats(id), None);
        assert_eq!(net.server().silence(now, id), Duration::MAX);
    }
    net.run_for(ms(2000));
    assert_eq!(net.events(SERVER).chain(net.events(CLIENT)).count(), 0);
    assert_ne!(net.greet().server, link.server);
}

#[test]
fn a_peer_that_vanishes_times_out_at_the_backstop() {
    for profile in [Profile::Mesh, Profile::Client] {
        let (mut net, _) = Network::linked(profile, Weather::clear(), 4);
        net.weather.loss = 1.0;
        net.run_for(profile.idle_timeout() - ms(200));
        assert_eq!((net.close(SERVER), net.close(CLIENT)), (None, None));
        net.run_for(ms(3000));
        assert_eq!(net.close(SERVER), Some(Close::TimedOut));
        assert_eq!(net.close(CLIENT), Some(Close::TimedOut));
    }
}

#[test]
fn dialling_a_daemon_that_is_off_times_out() {
    let mut net = Network::new(Profile::Client, Weather::storm(1.0), 5);
    net.dial(CLIENT);
    assert_eq!(net.await_close(CLIENT), Close::TimedOut);
}

#[test]
fn an_idle_peer_of_a_restarted_daemon_learns_within_two_heartbeats() {
    for profile in [Profile::Mesh, Profile::Client] {
        let (mut net, _) = Network::linked(profile, Weather::clear(), 6);
        net.run_for(ms(300));
        *net.server() = Endpoint::server(&secret(), settings(profile, 99));
        net.run_for(profile.heartbeat() * 2);
        assert!(net.close(CLIENT).unwrap().to_string().contains("restarted"));
        net.greet();
    }
}

#[test]
fn a_server_of_another_name_cannot_reset_a_link() {
    let (mut net, _) = Network::linked(Profile::Client, Weather::clear(), 6);
    *net.server() = Endpoint::server_named(&secret(), "east", settings(Profile::Client, 99));
    net.run_for(Profile::Client.heartbeat() * 4);
    assert_eq!(net.close(CLIENT), None);
    assert!(net.dropped(SERVER, "malformed") > 0);
}

#[test]
fn a_client_that_restarts_on_its_address_links_at_once_and_its_old_datagram_stays_apart() {
    let (mut net, old) = Network::linked(Profile::Client, Weather::clear(), 7);
    net.client().send_datagram(old.client, b"stale");
    let stale = net.intercept(CLIENT).remove(0);
    *net.client() = Endpoint::client(settings(Profile::Client, 99));
    let start = net.now;
    let new = net.greet();
    assert!(net.now - start < ms(10));

    net.server().trust(new.server);
    net.server().close(start, old.server, b"replaced");
    net.deliver(&stale);
    net.run_for(ms(2000));
    assert_eq!((net.datagrams(SERVER), net.close(CLIENT)), (vec![], None));
}
