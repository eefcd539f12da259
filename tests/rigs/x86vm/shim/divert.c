/* QEMU does not export its instruction helpers. Its table of them has each one's name after its
 * address, and the translator takes that address with a RIP-relative LEA. Both are pointed at a
 * jump to our helper, which lies near enough for the LEA. */
#include "shim.h"

#include <link.h>
#include <string.h>
#include <sys/mman.h>

enum { PAGE = 4096, MAX_SEGMENTS = 16, JUMP_BYTES = 16, LEA_BYTES = 7, LEA_OPCODE = 0x8d };
enum { ANY_ACCESS = PROT_READ | PROT_WRITE | PROT_EXEC };

static struct segment {
    unsigned char *start, *end;
    unsigned flags;
} segments[MAX_SEGMENTS];
static int segment_count;

/* The program is the first object. */
static int note_segments(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)size, (void)data;
    for (int i = 0; i < info->dlpi_phnum && segment_count < MAX_SEGMENTS; i++) {
        const ElfW(Phdr) *header = &info->dlpi_phdr[i];
        unsigned char *start = (unsigned char *)info->dlpi_addr + header->p_vaddr;

        if (header->p_type == PT_LOAD)
            segments[segment_count++] =
                (struct segment){ start, start + header->p_filesz, header->p_flags };
    }
    return 1;
}

static bool is_in_segment(const unsigned char *address, unsigned flags)
{
    for (const struct segment *s = segments; s < segments + segment_count; s++)
        if (s->flags == flags && address >= s->start && address < s->end)
            return true;
    return false;
}

static void patch(void *at, const void *bytes, size_t size)
{
    size_t into_page = (uintptr_t)at % PAGE;

    if (mprotect((char *)at - into_page, into_page + size, ANY_ACCESS))
        fail("cannot change QEMU's code", "mprotect failed");
    memcpy(at, bytes, size);
}

static unsigned char *make_jump(instruction_helper *target)
{
    static const unsigned char jump_to_next_word[] = { 0xff, 0x25, 0, 0, 0, 0 };
    static unsigned char *page;
    static size_t used;

    if (!page)
        page = mmap(segments[0].start - 2 * PAGE, PAGE, ANY_ACCESS,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    if (page == MAP_FAILED)
        fail("cannot change QEMU's code", "there is no free page before it");

    unsigned char *jump = page + JUMP_BYTES * used++;
    memcpy(jump, jump_to_next_word, sizeof jump_to_next_word);
    memcpy(jump + sizeof jump_to_next_word, &target, sizeof target);
    return jump;
}

/* Returns the address that the table had, or NULL. */
static unsigned char *replace_in_table(const char *name, unsigned char *jump)
{
    for (const struct segment *s = segments; s < segments + segment_count; s++) {
        unsigned char **entry = (unsigned char **)(((uintptr_t)s->start + 7) & ~7ul);

        for (; s->flags & PF_W && (unsigned char *)(entry + 2) <= s->end; entry++) {
            unsigned char *original = entry[0];

            if (is_in_segment(original, PF_R | PF_X) && is_in_segment(entry[1], PF_R) &&
                !strcmp((const char *)entry[1], name)) {
                patch(entry, &jump, sizeof jump);
                return original;
            }
        }
    }
    return NULL;
}

static int replace_in_code(const unsigned char *original, const unsigned char *jump)
{
    int uses = 0;

    for (const struct segment *s = segments; s < segments + segment_count; s++)
        for (unsigned char *at = s->start; s->flags & PF_X && at + LEA_BYTES < s->end; at++) {
            int32_t offset;

            memcpy(&offset, at + 3, sizeof offset);
            if (at[1] == LEA_OPCODE && at + LEA_BYTES + offset == original) {
                offset = (int32_t)(jump - (at + LEA_BYTES));
                patch(at + 3, &offset, sizeof offset);
                uses++;
            }
        }
    return uses;
}

instruction_helper *divert(const char *instruction, instruction_helper *ours)
{
    if (!segment_count)
        dl_iterate_phdr(note_segments, NULL);

    unsigned char *jump = make_jump(ours);
    unsigned char *original = replace_in_table(instruction, jump);

    if (!original || !replace_in_code(original, jump))
        fail("this is not Debian 12's QEMU 7.2; no helper found for", instruction);
    return (instruction_helper *)(uintptr_t)original;
}
