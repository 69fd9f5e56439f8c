// Races a receiver against a peer that sends one packet and closes.
#include "collect/os/packets.h"

#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <unistd.h>

#include <cmocka.h>

enum { BATCHES = 200, PAIRS = 100 };

static void *send_and_close(void *argument)
{
	int(*pairs)[2] = argument;
	for (int i = 0; i < PAIRS; i++) {
		send(pairs[i][1], "x", 1, 0);
		close(pairs[i][1]);
	}
	return NULL;
}

static void test_a_last_packet_is_not_lost_to_the_close_after_it(void **state)
{
	(void)state;
	for (int batch = 0; batch < BATCHES; batch++) {
		int pairs[PAIRS][2];
		for (int i = 0; i < PAIRS; i++)
			assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pairs[i]), 0);
		pthread_t sender;
		assert_int_equal(pthread_create(&sender, NULL, send_and_close, pairs), 0);
		for (int i = 0; i < PAIRS; i++) {
			char byte;
			ssize_t got;
			while ((got = packet_receive(pairs[i][0], &byte, 1, MSG_DONTWAIT)) < 0)
				assert_int_equal(errno, EAGAIN);
			assert_int_equal(got, 1);
		}
		pthread_join(sender, NULL);
		for (int i = 0; i < PAIRS; i++) {
			char byte;
			assert_int_equal(packet_receive(pairs[i][0], &byte, 1, MSG_DONTWAIT), 0);
			close(pairs[i][0]);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_last_packet_is_not_lost_to_the_close_after_it),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
