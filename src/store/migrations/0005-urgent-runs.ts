import { type Kysely, type Migration, type SqlBool, sql } from 'kysely';

/** Every claim first looks for an urgent run, which would otherwise read the whole backlog. */
export default function migration(): Migration {
  return {
    async up({ schema }: Kysely<unknown>) {
      await schema
        .createIndex('runs_held_or_stopped')
        .on('runs')
        .columns(['finished_at', 'lane', 'seq'])
        .where(sql<SqlBool>`finished_at is null and (lease is not null or stopped_by is not null)`)
        .execute();
    },
  };
}
