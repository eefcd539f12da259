#include "agent/jobs/notes.h"

#include "test.h"

#include <stdio.h>

static void add(struct job_notes *notes, const char *text, int64_t now_ns)
{
    struct job_note note;
    struct error err;

    ck_assert_int_eq(job_note_parse(&note, text, &err), 0);
    ck_assert_int_eq(job_notes_add(notes, &note, now_ns, &err), 0);
}

START_TEST(facts_add_up)
{
    struct job_notes notes = { 0 };
    struct job_note note;

    add(&notes, "12 account=old gpus=1 cpu_count=4", 0);
    add(&notes, "12 uid=1000 gpus=0,2-3", 0);
    add(&notes, "12 account=a%20b%25 partition= cpu_count=", 0);
    ck_assert(job_notes_find(&notes, "12", 0, &note));
    ck_assert_uint_eq(note.uid, 1000);
    ck_assert_uint_eq(note.description.gpus, 0xD);
    ck_assert_double_eq(note.description.cpu_count, 4);
    ck_assert_str_eq(note.description.details[JOB_ACCOUNT], "a b%");

    add(&notes, "12 gpus=", 0);
    ck_assert(job_notes_find(&notes, "12", 0, &note));
    ck_assert(note.description.knows_gpus && !note.description.gpus);
    job_notes_close(&notes);
}
END_TEST

START_TEST(the_kernel_knows_the_gpus_best)
{
    const struct job_description kernel = { .knows_gpus = true, .gpus = 4, BY_NVIDIA_MINOR };
    const struct job_description prolog = { .knows_gpus = true, .gpus = 1 };
    struct job_description description = prolog;

    job_description_merge(&description, &kernel);
    job_description_merge(&description, &prolog);
    ck_assert(description.gpus == 4 && description.gpu_numbering == BY_NVIDIA_MINOR);
}
END_TEST

static const char *const refused[] = { "",
                                       "a/b uid=1",
                                       "1 uid",
                                       "1 uid=-1",
                                       "1 uid=4294967295",
                                       "1 gpus=GPU-8f",
                                       "1 cpu_count=0",
                                       "1 cpu_count=0-3",
                                       "1 account=%",
                                       "1 account=%0",
                                       "1 account=a%00b",
                                       "1 account=%1B[2J",
                                       "1 account=%C2%9B2J",
                                       "1 namespace=x" };

START_TEST(refuses)
{
    struct job_note note;
    struct error err;

    ck_assert_int_eq(job_note_parse(&note, refused[_i], &err), -EINVAL);
}
END_TEST

static const struct {
    const char *told, *id;
    bool matches;
} ids[] = {
    { "12", "12", true },
    { "12", "1", false },
    { "1", "12", false },
    { "12.head", "12", true },
    { "12.head.site", "12.head", false },
    { "12[3].head", "12[3].head", true },
    { "12[3].head", "12.3", true },
    { "12[34].head", "12.3", false },
    { "12[3].head", "12", false },
};

START_TEST(knows_the_short_ids_of_pbs)
{
    ck_assert(job_note_is_about(ids[_i].told, ids[_i].id) == ids[_i].matches);
}
END_TEST

START_TEST(is_bounded_in_count_and_age)
{
    struct job_notes notes = { 0 };
    struct job_note note;

    for (int id = 0; id <= MAX_JOB_NOTES; id++) {
        char text[32];

        snprintf(text, sizeof text, "%d uid=7", id);
        add(&notes, text, id);
    }
    ck_assert(!job_notes_find(&notes, "0", MAX_JOB_NOTES, &note));
    ck_assert(job_notes_find(&notes, "1", JOB_NOTE_LIFE_NS, &note));
    ck_assert(!job_notes_find(&notes, "1", JOB_NOTE_LIFE_NS + 1, &note));
    job_notes_close(&notes);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, facts_add_up);
    tcase_add_test(tests, the_kernel_knows_the_gpus_best);
    tcase_add_loop_test(tests, refuses, 0, COUNT_OF(refused));
    tcase_add_loop_test(tests, knows_the_short_ids_of_pbs, 0, COUNT_OF(ids));
    tcase_add_test(tests, is_bounded_in_count_and_age);
}
