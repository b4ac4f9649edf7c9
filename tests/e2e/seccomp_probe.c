/* Prints what a container's filter answers to every system call, and executes none of them: a
 * second filter hands each marked call that the first lets pass to a thread, which makes up the
 * result. A line is "NUMBER FIRST_ARGUMENT ERRNO", with 0 for a call that passed. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MARK = 0x5ecc0b,
    CALLS = 512,
    FAMILIES = 64,
    /* Newer kernels take these two past every filter, and kill a caller that is no uprobe. */
    URETPROBE = 335,
    UPROBE = 336,
};

static int handover[2];

static void *answer(void *unused)
{
    int listener;
    if (read(handover[0], &listener, sizeof listener) != sizeof listener)
        abort();
    for (;;) {
        struct seccomp_notif call = {0};
        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0)
            abort();
        ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &(struct seccomp_notif_resp){.id = call.id});
    }
}

static void intercept_marked_calls(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[5])),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, MARK, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof code / sizeof *code, code};
    pthread_t thread;
    if (pipe(handover) != 0 || pthread_create(&thread, NULL, answer, NULL) != 0 ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
        abort();
    int listener = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                                SECCOMP_FILTER_FLAG_NEW_LISTENER, &program, 0, 0, 0);
    if (listener < 0 || write(handover[1], &listener, sizeof listener) != sizeof listener)
        abort();
}

static void probe(long number, unsigned long argument)
{
    int result = syscall(number, argument, 0L, 0L, 0L, 0L, (long)MARK) == 0 ? 0 : errno;
    /* The mark would stay in its register, and be taken for that of the next real call. */
    syscall(SYS_getpid, 0L, 0L, 0L, 0L, 0L, 0L);
    printf("%ld %lu %d\n", number, argument, result);
}

int main(void)
{
    intercept_marked_calls();
    for (long number = 0; number < CALLS; number++) {
        if (number != URETPROBE && number != UPROBE)
            probe(number, 0);
    }
    for (unsigned long family = 1; family < FAMILIES; family++)
        probe(SYS_socket, family);
    for (int bit = 0; bit < 32; bit++) {
        probe(SYS_clone, 1UL << bit);
        probe(SYS_personality, 1UL << bit);
    }
    probe(SYS_personality, 0xffffffff);
    return 0;
}
