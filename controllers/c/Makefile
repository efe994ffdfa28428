# Needs libzmq and msgpuck: on Debian, libzmq3-dev and libmsgpuck-dev.
BUILD ?= build
CFLAGS ?= -O2 -g
WARNINGS := -std=c11 -Wall -Wextra -Wpedantic -Wshadow -Wconversion
LDLIBS := -lzmq -lmsgpuck -lm

$(BUILD)/trot: $(BUILD)/trot.o $(BUILD)/librtsim.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LDLIBS) -o $@

$(BUILD)/librtsim.a: $(addprefix $(BUILD)/,rtsim.o mailbox.o packets.o poller.o)
	$(AR) rcs $@ $^

$(BUILD)/%.o: %.c $(wildcard *.h)
	@mkdir -p $(BUILD)
	$(CC) $(WARNINGS) -fPIC $(CPPFLAGS) $(CFLAGS) -c $< -o $@
